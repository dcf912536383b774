#include "tuning/search/timed_setup.hpp"

#include "measure/statistics/gpu_use.hpp"
#include "measure/statistics/statistics.hpp"
#include "os/clock.hpp"

namespace whereran::tuning::inline search {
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
  return {measure::percentile(times, 50), measure::percentile(times, 95), 1000 * runs / span_ms, tally.host_bytes,
          tally.device_bytes};
}

}  // namespace

TimedSetup::TimedSetup(const SessionSpec& spec, const os::Context& context, std::function<void()> on_life)
    : process(spec, client::Loaded::AsTrial, context, std::move(on_life)) {
  const auto loaded = process.ask({.action = protocol::Action::Load, .request = spec});
  if (!loaded) return;
  outputs = loaded->outputs;
  process.gpu_looks();
}

double TimedSetup::warm_up(int concurrency) {
  constexpr double kMilliseconds = 50;
  const auto runs = client::Scheduler().run(process, 0, {.concurrency = concurrency, .milliseconds = kMilliseconds});
  return runs ? measure::percentile({runs->nanoseconds.begin(), runs->nanoseconds.end()}, 50) / 1e6 : 0;
}

void TimedSetup::take_turn(client::Scheduler& scheduler, const Pace& pace) {
  const auto runs = scheduler.run(process, 0,
                                  {.concurrency = pace.concurrency,
                                   .milliseconds = pace.turn_ms,
                                   .lead_in = pace.has_lead_in ? static_cast<uint64_t>(pace.concurrency) : 0});
  if (!runs) return;
  Tally::Turn& turn = tally.turns.emplace_back(0, client::milliseconds_of(*runs), runs->span_ms, runs->runs_in_span);
  turn.score = pace.goal == Goal::Throughput ? turn.span_ms / turn.runs_in_span
                                             : measure::percentile(turn.times_ms, pace.goal == Goal::P95 ? 95 : 50);
}

void TimedSetup::read_memory() {
  const auto reply = process.ask({.action = protocol::Action::Describe});
  process.pause();
  if (!reply) return;
  arena = reply->arena;
  tally.host_bytes = reply->peak_rss_bytes;
  if (arena && arena->device != "Cpu") tally.device_bytes = arena->reserved_bytes;
  // Other lanes are on the device too, so a figure for all of it says nothing.
  for (const GpuUse& gpu : measure::summarise_gpus(process.gpu_looks(), {0, os::monotonic_ms()})) {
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

SideBySide Tally::beside(const Tally& given) const {
  const std::vector<double> ratios = ratios_to(given);
  SideBySide duel{figures_of(given, ratios.size()), figures_of(*this, ratios.size()), ratios.size(),
                  measure::estimate_median(ratios)};
  const auto bytes = duel.given.device_bytes ? &Figures::device_bytes : &Figures::host_bytes;
  if (duel.given.*bytes > 0U && duel.tried.*bytes)
    duel.memory_ratio = static_cast<double>(*(duel.tried.*bytes)) / static_cast<double>(*(duel.given.*bytes));
  return duel;
}

void time_side_by_side(TimedSetup& given, std::vector<TimedSetup*> lanes, const Pace& pace, size_t fewest_rounds,
                       double deadline_ms, const std::function<bool(const std::vector<double>& ratios)>& is_decided) {
  lanes.push_back(&given);
  for (TimedSetup* lane : lanes) lane->tally.turns.clear();
  std::vector<bool> is_open(lanes.size(), true);
  const auto is_over = [&](size_t round) {
    for (size_t i = 0; i + 1 < lanes.size(); ++i)
      is_open[i] = is_open[i] && lanes[i]->process.is_alive() &&
                   (round == 0 || !is_decided(lanes[i]->tally.ratios_to(given.tally)));
    return std::ranges::count(is_open, true) < 2 || !given.process.is_alive() ||
           (round >= fewest_rounds && os::monotonic_ms() >= deadline_ms);
  };
  client::Scheduler scheduler;
  client::Scheduler::take_turns(lanes.size(), is_over, [&](size_t lane, size_t /*round*/) {
    if (is_open[lane]) lanes[lane]->take_turn(scheduler, pace);
  });
}

}  // namespace whereran::tuning::inline search
