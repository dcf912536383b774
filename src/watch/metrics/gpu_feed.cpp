#include "watch/metrics/gpu_feed.hpp"

#include "evidence/json/json.hpp"
#include "host/gpu_load.hpp"
#include "os/file.hpp"

namespace whereran::watch::inline metrics {
namespace {

/// As many as there are seconds in a usual interval between scrapes.
constexpr size_t kSamplesKept = 15;
constexpr double kSilenceSeconds = 30;

}  // namespace

void run_sampler(const std::string& pid_file) {
  for (host::GpuSampler sampler;; os::sleep_ms(1000)) {
    std::vector<int> pids;
    for (const auto& word : split(os::read_text(pid_file).value_or(""), ' '))
      pids.push_back(static_cast<int>(parse_integer(word).value_or(0)));
    if (!os::write_all(os::kMessageDescriptor, serialize(sampler.sample(pids)) + "\n")) std::_Exit(0);
  }
}

void feed_gpus(const os::Context& context, const std::string& scratch,
               const std::function<std::vector<int>(std::vector<GpuLoad>)>& take,
               const std::function<bool()>& should_stop) {
  const std::string file = scratch + "/pids";
  std::string written;
  const auto on_sample = [&](std::string_view line) {
    Strings words;
    for (const int pid : take(deserialize<std::vector<GpuLoad>>(line))) words.push_back(std::to_string(pid));
    if (std::exchange(written, join(words, " ")) != written) os::write_atomically(file, written);
  };
  while (!should_stop()) {
    try {
      os::run_child({.command = {context.executable, std::string(kSamplerArgument), file},
                     .silence_seconds = kSilenceSeconds,
                     .on_message = on_sample,
                     .should_stop = should_stop});
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the metrics then lack the GPUs for a while.
    }
    for (const os::Stopwatch pause; !should_stop() && pause.milliseconds() < kSilenceSeconds * 1000;) os::sleep_ms(50);
  }
}

void GpuSamples::add(std::vector<GpuLoad> loads) {
  if (samples_.size() == kSamplesKept) samples_.erase(samples_.begin());
  samples_.push_back(std::move(loads));
  for (const GpuLoad& look : samples_.back()) logs_[look.id].add(look);
  since_last_ = {};
}

std::vector<GpuHistory> GpuSamples::histories() const {
  std::vector<GpuHistory> all;
  for (const auto& [id, log] : logs_) all.push_back(log.history);
  return all;
}

std::vector<GpuLoad> GpuSamples::latest() const {
  if (samples_.empty() || since_last_.milliseconds() > kSilenceSeconds * 1000) return {};
  std::vector<GpuLoad> loads = samples_.back();
  for (GpuLoad& load : loads) {
    double sum = 0;
    int count = 0;
    for (const auto& sample : samples_) {
      const auto same = std::ranges::find(sample, load.id, &GpuLoad::id);
      if (same == sample.end() || !same->duty_cycle) continue;
      sum += *same->duty_cycle;
      ++count;
    }
    if (count > 0) load.duty_cycle = sum / count;
  }
  return loads;
}

}  // namespace whereran::watch::inline metrics
