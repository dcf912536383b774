#include <cmath>

#include "rules/bench/bench.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline bench {
namespace {

constexpr double kNoisyShareOfCores = 0.25;
constexpr double kNoisySpread = 0.25;
constexpr double kLargeDrift = 0.1;
constexpr double kOftenOutOfQuota = 0.05;
constexpr double kOftenThrottled = 0.2;
constexpr double kSaturated = 0.95;
constexpr double kLowDutyCycle = 0.5;
constexpr double kBusyCores = 0.7;
constexpr double kBindingShare = 0.4;
/// A launch costs the host from 5 to 30 µs.
constexpr double kLaunchMs = 0.04;

/// Adds the fact to the finding of this code, which it makes if this session has none yet.
void note(Findings& findings, Finding finding, const Level& level, const std::string& fact) {
  auto same = std::ranges::find(findings, finding.code, &Finding::code);
  if (same == findings.end()) same = findings.insert(same, std::move(finding));
  if (!fact.empty()) same->evidence.push_back({load_text(level), fact});
}

void add_doubts(const Level& level, Findings& findings) {
  const bool drifts = std::abs(level.drift.value_or(0)) > kLargeDrift;
  // With no figures, so that it is told once for all that stand side by side.
  if (level.others_cpu_share > kNoisyShareOfCores || (level.spread > kNoisySpread && !drifts)) {
    note(findings,
         {.code = Code::NoisyMachine,
          .severity = Severity::Warning,
          .message =
              level.others_cpu_share > kNoisyShareOfCores
                  ? "other work took over a quarter of the cores' time, so another run may give other times"
                  : "the median changed by over a quarter between parts of the benchmark, so another run may give "
                    "other times",
          .help = "stop other work, or compare side by side: ratios stay reliable under noise"},
         level, "");
  }
  if (drifts) {
    note(findings,
         {.code = Code::Drifting,
          .severity = Severity::Warning,
          .message = "the times drifted as the runs went on",
          .help = "set a longer --duration, to see where the times settle"},
         level,
         fmt("the last third was {:.0f}% {} than the first", 100 * std::abs(*level.drift),
             *level.drift > 0 ? "slower" : "faster"));
  }
  const Finding throttled{.code = Code::Throttled,
                          .severity = Severity::Warning,
                          .message = "a limit slowed the runs down",
                          .help = "raise the limit, or expect the same times in production"};
  if (level.cpu_throttled_share > kOftenOutOfQuota)
    note(findings, throttled, level,
         fmt("the cgroup's CPU quota ran out in {} of its periods", share_text(*level.cpu_throttled_share)));
  for (const GpuUse& gpu : level.gpus) {
    if (gpu.throttled_share > kOftenThrottled)
      note(findings, throttled, level,
           fmt("the GPU slowed for {}, {} of the time", join(gpu.throttled_by, " and "),
               share_text(*gpu.throttled_share)));
  }
  if (level.busy_share >= kSaturated || level.unserved > 0) {
    note(findings,
         {.code = Code::Overloaded,
          .severity = Severity::Warning,
          .message = "requests arrived faster than they were served, so their times keep growing until the test ends",
          .help = "lower --rate, or raise --concurrency"},
         level,
         fmt("{} were served per second{}", figure_text(level.runs_per_second),
             level.unserved > 0 ? fmt(", and {} never were", count_text(level.unserved)) : ""));
  }
  if (level.is_stable == false) {
    note(findings,
         {.code = Code::Unsettled,
          .severity = Severity::Note,
          .message = "the time ran out before the p50 was known within 2% and the p95 within 10%",
          .help = "rely on the confidence intervals, or set a longer --duration"},
         level, "");
  }
}

/// An open loop leaves a GPU idle by design, so only closed ones are read.
void add_readings(const SessionReport& session, const Bench& bench, Findings& findings) {
  const auto& split = bench.split;
  const bool is_copy_bound = split && split->copies_ms >= kBindingShare * split->host_to_host_ms;
  if (is_copy_bound) {
    findings.push_back(
        {.code = Code::CopyBound,
         .severity = Severity::Note,
         .message = fmt("copying {} in and out takes {} of a run", size_text(split->copied_bytes),
                        share_text(split->copies_ms / split->host_to_host_ms)),
         .help =
             "keep tensors on the device with IO binding, or move preprocessing and postprocessing into the model"});
  }
  const auto level =
      std::ranges::find_if(bench.levels, [](const Level& one) { return !one.rate && !one.gpus.empty(); });
  if (level == bench.levels.end() || !level->gpus[0].duty_cycle || *level->gpus[0].duty_cycle >= kLowDutyCycle) return;
  const Cost cost = session.cost.value_or(Cost{});
  const double run_ms = 1000 / level->runs_per_second;
  const bool has_cpu_work = cost.cpu_nodes > 0 && cost.cpu_ms >= kBindingShare * run_ms;
  const uint64_t nodes = node_count(cost) - cost.cpu_nodes - cost.shape_nodes;
  const double compute_ms = split ? split->compute_ms : run_ms;
  Finding finding{.code = Code::GpuIdle,
                  .severity = Severity::Warning,
                  .message = fmt("the GPU was idle {} of the time{}", share_text(1 - *level->gpus[0].duty_cycle),
                                 level->cpu_cores >= kBusyCores ? ", while the CPU was busy" : ""),
                  .evidence = {{load_text(*level), fmt("the process used {:.1f} cores", level->cpu_cores)}},
                  .help = fmt("give the GPU more work at once: a larger batch, or {}--concurrency",
                              level->concurrency > 1 ? "a higher " : "")};
  if (has_cpu_work) finding.help = "the GPU waits for the nodes that are on the CPU: see cpu-nodes";
  if (is_copy_bound) finding.help = "the GPU waits for the copies: see copy-bound";
  findings.push_back(std::move(finding));
  const bool is_compiled =
      std::ranges::any_of(session.nodes, [](const NodeResult& node) { return compiles(node.provider); });
  if (has_cpu_work || is_copy_bound || is_compiled || level->cpu_cores < kBusyCores ||
      compute_ms > kLaunchMs * static_cast<double>(nodes))
    return;
  findings.push_back(
      {.code = Code::LaunchBound,
       .severity = Severity::Note,
       .message = fmt("the model's {} take {} each, which is about the time needed to launch a kernel",
                      counted(nodes, "GPU node"), fine_time_text(compute_ms / static_cast<double>(nodes))),
       .help = "use a larger batch, a model with fused operators, or graph capture",
       .caused_by = Code::GpuIdle});
}

}  // namespace

void add_bench_findings(const SessionCase& session, Findings& findings) {
  if (!session.report.bench || session.evidence.plan.is_for_gate) return;
  for (const Level& level : session.report.bench->levels) add_doubts(level, findings);
  add_readings(session.report, *session.report.bench, findings);
}

}  // namespace whereran::rules::inline bench
