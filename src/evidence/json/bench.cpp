#include "evidence/json/json.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::inline evidence::inline json {

WHERERAN_JSON(Estimate, value, low, high, is_supported)
WHERERAN_JSON(Latency, runs, min_ms, mean_ms, max_ms, p50_ms, p90_ms, p95_ms, p99_ms, buckets)
WHERERAN_JSON(ShapeLatency, shapes, latency)
WHERERAN_JSON(GpuUse, name, pci_address, has_process, duty_cycle, duty_cycle_is_device_wide, peak_memory_bytes,
              memory_is_device_wide, total_memory_bytes, headroom_bytes, clock_mhz, top_clock_mhz, power_watts,
              throttled_share, throttled_by, over_time)
WHERERAN_JSON(Price, per_1000_runs, idle_per_1000_runs)
WHERERAN_JSON(Level, concurrency, rate, latency, by_shape, runs_per_second, items_per_second, discarded_runs,
              warm_up_runs, is_stable, drift, spread, ratio, busy_share, unserved, cpu_cores, others_cpu_share,
              cpu_throttled_share, gpus, price)
WHERERAN_JSON(ColdStart, processes, runtime_ms, session_ms, first_run_ms, total_ms)
WHERERAN_JSON(Split, host_to_host_ms, compute_ms, copies_ms, copied_bytes)
WHERERAN_JSON(Arena, device, peak_bytes, reserved_bytes, extensions)
WHERERAN_JSON(Bench, cold_start, levels, split, peak_rss_bytes, arena, price_per_hour, unavailable)

WHERERAN_JSON(PipelinePart, name, session, runs)
WHERERAN_JSON(PassTime, loading_ms, switching_ms, run_ms, total_ms, ratio)
WHERERAN_JSON(Pipeline, folder, family, height, width, batch, steps, parts, pass)

}  // namespace whereran::inline evidence::inline json
