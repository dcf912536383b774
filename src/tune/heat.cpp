#include "tune/heat.hpp"

#include "measure/gpu_use.hpp"
#include "measure/statistics.hpp"
#include "util/clock.hpp"

namespace whereran {
namespace {

Figures figures_of(const Tally& tally, size_t turns) {
  std::vector<double> times;
  double span_ms = 0;
  double runs = 0;
  for (const auto& turn : std::span(tally.turns).first(turns)) {
    times.insert(times.end(), turn.times_ms.begin(), turn.times_ms.end());
    span_ms += turn.span_ms;
    runs += turn.runs_in_span;
  }
  return {percentile(times, 50), percentile(times, 95), 1000 * runs / span_ms, tally.host_bytes, tally.device_bytes};
}

}  // namespace

Lane::Lane(const CheckRequest& request, std::function<void()> on_life) : rig(request, {}, std::move(on_life)) {
  if (rig.is_alive()) recorder_.emplace(rig.pid());
}

double Lane::warm_up(int concurrency) {
  constexpr double kMilliseconds = 50;
  const auto reply = rig.ask({.burst = {.concurrency = concurrency, .milliseconds = kMilliseconds}});
  rig.pause();
  if (!reply) return 0;
  const std::vector<uint64_t>& times = reply->runs.nanoseconds;
  return percentile({times.begin(), times.end()}, 50) / 1e6;
}

void Lane::take_turn(const Pace& pace) {
  const auto reply = rig.ask({.burst = {.concurrency = pace.concurrency,
                                        .milliseconds = pace.turn_ms,
                                        .lead_in = pace.has_lead_in ? static_cast<uint64_t>(pace.concurrency) : 0}});
  rig.pause();
  if (!reply) return;
  auto& turn =
      tally.turns.emplace_back(Tally::Turn{.span_ms = reply->runs.span_ms, .runs_in_span = reply->runs.runs_in_span});
  for (const uint64_t nanoseconds : reply->runs.nanoseconds)
    turn.times_ms.push_back(static_cast<double>(nanoseconds) / 1e6);
  turn.score = pace.goal == Goal::Throughput ? turn.span_ms / turn.runs_in_span
                                             : percentile(turn.times_ms, pace.goal == Goal::P95 ? 95 : 50);
}

void Lane::read_memory() {
  const auto reply = rig.ask({.task = Task::Describe});
  rig.pause();
  if (!reply) return;
  arena = reply->arena;
  tally.host_bytes = reply->peak_rss_bytes;
  if (arena && arena->device != "Cpu") tally.device_bytes = arena->reserved_bytes;
  // Other lanes are on the device too, so a figure for all of it says nothing.
  for (const GpuUse& gpu : summarise_gpus(recorder_->looks(), {0, monotonic_ms()})) {
    if (!gpu.memory_is_device_wide && gpu.peak_memory_bytes > 0U)
      tally.device_bytes = std::max(tally.device_bytes, gpu.peak_memory_bytes);
  }
}

void Tally::absorb(const Tally& other) {
  turns.insert(turns.end(), other.turns.begin(), other.turns.end());
  host_bytes = std::max(host_bytes, other.host_bytes);
  device_bytes = std::max(device_bytes, other.device_bytes);
}

std::vector<double> Tally::ratios_to(const Tally& given) const {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(turns.size(), given.turns.size()); ++i)
    ratios.push_back(turns[i].score / given.turns[i].score);
  return ratios;
}

Duel Tally::beside(const Tally& given) const {
  const std::vector<double> ratios = ratios_to(given);
  Duel duel{figures_of(given, ratios.size()), figures_of(*this, ratios.size()), ratios.size(), estimate_median(ratios)};
  const auto bytes = duel.given.device_bytes ? &Figures::device_bytes : &Figures::host_bytes;
  if (duel.given.*bytes > 0U && duel.tried.*bytes)
    duel.memory_ratio = static_cast<double>(*(duel.tried.*bytes)) / static_cast<double>(*(duel.given.*bytes));
  return duel;
}

void run_heat(Lane& given, std::vector<Lane*> lanes, const Pace& pace, size_t fewest_rounds, double deadline_ms,
              const std::function<bool(const std::vector<double>& ratios)>& is_decided) {
  std::mt19937_64 random;
  given.tally.turns.clear();
  for (Lane* lane : lanes) lane->tally.turns.clear();
  for (size_t round = 0; round < fewest_rounds || monotonic_ms() < deadline_ms; ++round) {
    std::erase_if(lanes, [&](Lane* lane) {
      return !lane->rig.is_alive() || (round > 0 && is_decided(lane->tally.ratios_to(given.tally)));
    });
    if (lanes.empty() || !given.rig.is_alive()) return;
    std::vector<Lane*> order = lanes;
    order.push_back(&given);
    std::ranges::shuffle(order, random);
    for (Lane* lane : order) lane->take_turn(pace);
  }
}

}  // namespace whereran
