#include "measure/statistics/gpu_use.hpp"

namespace whereran::measure::inline statistics {
namespace {

class Mean {
 public:
  void add(const std::optional<double>& value) {
    sum_ += value.value_or(0);
    count_ += value ? 1 : 0;
  }
  [[nodiscard]] std::optional<double> value() const { return count_ > 0 ? std::optional(sum_ / count_) : std::nullopt; }

 private:
  double sum_ = 0;
  int count_ = 0;
};

GpuUse summarise_one(const std::vector<GpuLoad>& looks, const std::string& id, Window steady) {
  GpuUse use;
  Mean duty_cycle;
  Mean clock;
  Mean power;
  Mean throttled;
  GpuLog log;
  std::optional<uint64_t> used;
  std::optional<uint64_t> own;
  for (const GpuLoad& look : looks) {
    if (look.id != id || look.at_ms > steady.to_ms) continue;
    log.add(look);
    use.name = look.name;
    use.pci_address = look.pci_address;
    use.has_process |= look.has_process;
    use.duty_cycle_is_device_wide = look.is_device_wide;
    use.total_memory_bytes = std::max(use.total_memory_bytes, look.memory_total);
    use.top_clock_mhz = std::max(use.top_clock_mhz, look.top_clock_mhz);
    own = std::max(own, look.is_device_wide ? look.process_memory : look.memory_used);
    if (look.is_device_wide) used = std::max(used, look.memory_used);
    if (look.at_ms < steady.from_ms) continue;
    duty_cycle.add(look.duty_cycle);
    clock.add(look.clock_mhz);
    power.add(look.power_watts);
    throttled.add(look.throttled_by.transform([](const Strings& causes) { return causes.empty() ? 0.0 : 1.0; }));
    for (const auto& cause : look.throttled_by.value_or(Strings{})) add_unique(use.throttled_by, cause);
  }
  use.over_time = std::move(log.history.points);
  use.duty_cycle = duty_cycle.value();
  use.clock_mhz = clock.value();
  use.power_watts = power.value();
  use.throttled_share = throttled.value();
  use.peak_memory_bytes = own ? own : used;
  use.memory_is_device_wide = !own;
  if (used && use.total_memory_bytes)
    use.headroom_bytes = *use.total_memory_bytes - std::min(*used, *use.total_memory_bytes);
  return use;
}

}  // namespace

void GpuLog::add(const GpuLoad& look) {
  constexpr size_t kMostPoints = 240;
  std::vector<GpuPoint>& points = history.points;
  std::tie(history.name, history.is_device_wide) = std::tie(look.name, look.is_device_wide);
  if (!start_ms_) start_ms_ = look.at_ms;
  if (looks_++ % stride_ != 0) return;
  points.push_back({look.at_ms - *start_ms_, look.duty_cycle, look.memory_used});
  if (points.size() <= kMostPoints) return;
  for (size_t i = 0; i <= kMostPoints / 2; ++i) points[i] = points[2 * i];
  points.resize((kMostPoints / 2) + 1);
  stride_ *= 2;
}

std::vector<GpuUse> summarise_gpus(const std::vector<GpuLoad>& looks, Window steady) {
  Strings ids;
  for (const GpuLoad& look : looks) {
    if (look.at_ms <= steady.to_ms) add_unique(ids, look.id);
  }
  std::vector<GpuUse> uses;
  for (const auto& id : ids) uses.push_back(summarise_one(looks, id, steady));
  return uses;
}

}  // namespace whereran::measure::inline statistics
