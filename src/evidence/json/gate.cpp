#include "evidence/json/json.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::inline evidence::inline json {

WHERERAN_JSON(OutputSample, name, dims, tolerance, root_mean_square, not_finite, values, has_changed)
WHERERAN_JSON(Pin, path, sha256, runtime, providers, placement, cpu_nodes, hardware, gpu, gpu_architecture, driver,
              libraries, inputs, outputs)
WHERERAN_JSON(DriftRules, runtime, libraries, driver, gpu)
WHERERAN_JSON(Budget, max_cpu_nodes, p95_ms, min_speedup_over_cpu, min_duty_cycle, max_device_memory_mb)
WHERERAN_JSON(LatencyTrial, decision, runs, slow_runs, p95_ms)
WHERERAN_JSON(Candidate::Part, session, path, sha256, runs_in_a_pass)
WHERERAN_JSON(Candidate, path, parts, budget, latency, speedup_over_cpu)
WHERERAN_JSON(GateEvidence, is_locking, candidates, stopped_early, lock_file, pins, rules)

}  // namespace whereran::inline evidence::inline json
