#include "evidence/json/json.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::inline evidence::inline json {

WHERERAN_JSON(Figures, p50_ms, p95_ms, runs_per_second, host_bytes, device_bytes)
WHERERAN_JSON(SideBySide, given, tried, rounds, time_ratio, memory_ratio)
WHERERAN_JSON(Trial, setting, outcome, reason, duel)
WHERERAN_JSON(Confirmation, settings, pairs, duel, doubt)
WHERERAN_JSON(Snippets, toml, python, cpp)
WHERERAN_JSON(Tuning, goal, concurrency, budget_seconds, seconds, obstacle, outputs_are_checked, trials, confirmation,
              is_conclusive, chosen, holds_for_one_shape, snippets)

WHERERAN_JSON(ShapeRange, input, min, opt, max)
WHERERAN_JSON(EngineKey, sha256, runtime, providers, libraries, gpu, gpu_architecture, cpu_instructions, options)
WHERERAN_JSON(Manifest, kind, source, key, shapes, files, pipeline, has_profile)
WHERERAN_JSON(EngineEvidence, folder, manifest, manifest_error, sha256, cpu_instructions, damaged, asked, written,
              was_serving, shapes_seen)
WHERERAN_JSON(FailedBuild, kind, reason)
WHERERAN_JSON(BuiltPart, session, name, failures, kind, bytes, shapes, before, after, outputs_are_checked, snippets)
WHERERAN_JSON(Prebuild, folder, is_verifying, is_installed, parts, lacks_ir_frontend)

}  // namespace whereran::inline evidence::inline json
