#include "evidence/json/json.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::inline evidence::inline json {

WHERERAN_JSON(OutputSample, name, dims, tolerance, root_mean_square, not_finite, values, has_changed)
WHERERAN_JSON(Pin, path, sha256, runtime, providers, placement, cpu_nodes, hardware, gpu, gpu_architecture, driver,
              libraries, inputs, outputs)
WHERERAN_JSON(DriftRules, runtime, libraries, driver, gpu)
WHERERAN_JSON(GenerationPlan, tokens, prompt_lengths, batches)
WHERERAN_JSON(GenerationTimes, first_token_ms, tokens_per_second, token_p50_ms, token_p95_ms)
WHERERAN_JSON(Generation, session, prompt_tokens, batch, new_tokens, rounds, first_token_ms, encoder_ms,
              tokens_per_second, token_p50_ms, token_p95_ms, cache_bytes, cache_on_device, cache_on_device_obstacle,
              cache_device, tokens, has_given_inputs)
WHERERAN_JSON(Budget, max_cpu_nodes, p95_ms, min_speedup_over_cpu, min_duty_cycle, max_device_memory_mb, first_token_ms,
              min_tokens_per_second, token_p95_ms, keeps_cache_on_device, generation)
WHERERAN_JSON(LatencyTrial, decision, runs, slow_runs, p95_ms)
WHERERAN_JSON(Candidate::Part, session, path, sha256, runs_in_a_pass)
WHERERAN_JSON(Candidate, path, parts, budget, latency, speedup_over_cpu, generation, generation_obstacle)
WHERERAN_JSON(GateEvidence, is_locking, candidates, stopped_early, lock_file, pins, rules)

}  // namespace whereran::inline evidence::inline json
