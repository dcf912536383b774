#include "rules/gate/admission.hpp"

#include "rules/gate/pins.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline gate {
namespace {

constexpr size_t kMostDriftRows = 8;

class BudgetJudge {
 public:
  BudgetJudge(const Candidate& candidate, Report& report) : candidate_(candidate), report_(report) {
    for (const Candidate::Part& part : candidate.parts) {
      if (part.runs_in_a_pass > 0) sessions_.push_back(part.session);
    }
  }

  void run() {
    const Budget& budget = candidate_.budget;
    if (budget.p95_ms) latency(*budget.p95_ms);
    if (const auto limit = budget.min_speedup_over_cpu) {
      const auto speedup = candidate_.speedup_over_cpu;
      add("min_speedup_over_cpu", *limit, speedup, speedup >= limit,
          speedup ? fmt("it is {} times as fast as on the CPU", figure_text(*speedup))
                  : "it could not be timed beside the CPU");
    }
    if (budget.min_duty_cycle || budget.max_device_memory_mb) gpu(budget);
    generation(budget);
  }

 private:
  void add(const std::string& key, double limit, std::optional<double> measured, bool is_met,
           const std::string& detail) {
    report_.admission->budgets.push_back(
        {candidate_.path, key, limit, measured, measured ? std::optional(is_met) : std::nullopt, detail});
    if (measured && is_met) return;
    Finding finding{
        .code = is_one_of(key, {"min_duty_cycle", "max_device_memory_mb"}) ? Code::ResourceBudget : Code::LatencyBudget,
        .message = fmt("{} misses {} = {:g}: {}", shortened(candidate_.path), key, limit, detail),
        .help = "`whereran bench` shows where the time and the memory go",
        .sessions = sessions_};
    if (!measured) {
      finding.code = Code::BudgetUnmeasured;
      finding.severity = Severity::Warning;
      finding.message =
          fmt("it is not known whether {} meets {} = {:g}: {}", shortened(candidate_.path), key, limit, detail);
      finding.help = "remove that budget from the config, or make it less strict";
    }
    report_.findings.push_back(std::move(finding));
  }

  void latency(double limit) {
    if (!candidate_.latency) return add("p95_ms", limit, std::nullopt, false, "its runs did not complete");
    const LatencyTrial& trial = *candidate_.latency;
    const std::string counts = fmt("{} of {} took longer, and their p95 was {}", count_text(trial.slow_runs),
                                   counted(trial.runs, "run"), fine_time_text(trial.p95_ms));
    if (trial.decision == Decision::Open)
      return add("p95_ms", limit, std::nullopt, false, counts + ", which is too close to the budget to decide");
    const bool is_met = trial.decision == Decision::Within;
    add("p95_ms", limit, trial.p95_ms, is_met, fmt("{} ({} confidence)", counts, is_met ? "99%" : "99.99%"));
  }

  void generation(const Budget& budget) {
    const std::optional<GenerationTimes>& times = candidate_.generation;
    const std::string why = candidate_.generation_obstacle.empty()
                                ? "its tokens could not be generated"
                                : "its cache cannot stay on the device: " + candidate_.generation_obstacle;
    const auto judge = [&](const char* key, std::optional<double> limit, double GenerationTimes::* figure,
                           const auto& text_of) {
      if (!limit) return;
      if (!times) return add(key, *limit, std::nullopt, false, why);
      const double measured = *times.*figure;
      add(key, *limit, measured, figure == &GenerationTimes::tokens_per_second ? measured >= limit : measured <= limit,
          text_of(measured));
    };
    judge("first_token_ms", budget.first_token_ms, &GenerationTimes::first_token_ms,
          [](double ms) { return "the first token took " + fine_time_text(ms); });
    judge("min_tokens_per_second", budget.min_tokens_per_second, &GenerationTimes::tokens_per_second,
          [](double rate) { return fmt("it gave {} tokens a second", figure_text(rate)); });
    judge("token_p95_ms", budget.token_p95_ms, &GenerationTimes::token_p95_ms,
          [](double ms) { return "the p95 of the later tokens was " + fine_time_text(ms); });
  }

  /// A pipeline has the lowest duty cycle of its parts.
  void gpu(const Budget& budget) {
    std::vector<GpuUse> uses;
    std::string why = "the GPU's driver does not report this figure";
    for (const size_t session : sessions_) {
      const auto& bench = report_.sessions[session].bench;
      uses.push_back(bench && !bench->levels[0].gpus.empty() ? bench->levels[0].gpus[0] : GpuUse{});
      if (!bench) why = "its runs did not complete";
      if (bench && bench->unavailable.contains("gpu")) why = bench->unavailable.at("gpu");
    }
    if (uses.empty()) uses.emplace_back();
    if (const auto limit = budget.min_duty_cycle) {
      const GpuUse idlest = std::ranges::min(uses, {}, &GpuUse::duty_cycle);
      add("min_duty_cycle", *limit, idlest.duty_cycle, idlest.duty_cycle >= limit,
          idlest.duty_cycle ? fmt("the GPU had work {} of the time{}", share_text(*idlest.duty_cycle),
                                  idlest.duty_cycle_is_device_wide ? ", from any process" : "")
                            : why);
    }
    if (const auto limit = budget.max_device_memory_mb) {
      const GpuUse fullest = std::ranges::max(uses, {}, &GpuUse::peak_memory_bytes);
      const auto megabytes =
          fullest.peak_memory_bytes.transform([](uint64_t bytes) { return static_cast<double>(bytes) / 1e6; });
      add("max_device_memory_mb", *limit, megabytes, megabytes <= limit,
          megabytes ? fmt("{} held {} MB",
                          fullest.memory_is_device_wide ? "the whole device" : "the process, with every model loaded,",
                          figure_text(*megabytes))
                    : why);
    }
  }

  const Candidate& candidate_;
  Report& report_;
  std::vector<size_t> sessions_;
};

void add_drift(const GateEvidence& gate, const std::vector<Pin>& current, Report& report) {
  const auto add = [&](const std::string& message, std::vector<Fact> facts, std::vector<size_t> sessions) {
    facts.resize(std::min(facts.size(), kMostDriftRows));
    report.findings.push_back({.code = Code::LockDrift,
                               .message = message,
                               .evidence = std::move(facts),
                               .help = "undo the change; or if the change is intended, run `whereran lock`",
                               .sessions = std::move(sessions)});
  };
  const std::string lock = shortened(gate.lock_file);
  std::vector<Pin> left = *gate.pins;
  // The sessions are in the order of the candidates' parts.
  for (size_t session = 0; session < current.size(); ++session) {
    const auto pinned = std::ranges::find(left, current[session].path, &Pin::path);
    if (pinned == left.end()) {
      add(fmt("{} is not in {}", current[session].path, lock), {}, {session});
      continue;
    }
    const std::vector<Fact> drift = drift_between(*pinned, current[session], gate.rules);
    left.erase(pinned);
    if (drift.empty()) continue;
    const auto same = std::ranges::find_if(report.findings, [&](const Finding& other) {
      return other.code == Code::LockDrift && other.evidence == drift;
    });
    same != report.findings.end() ? same->sessions.push_back(session)
                                  : add(fmt("the set-up has drifted from {}", lock), drift, {session});
  }
  for (const Pin& pin : left) add(fmt("{} lists {}, which is not in the config", lock, pin.path), {}, {});
}

bool refuses(const Report& report, const Finding& finding) {
  return finding.severity == Severity::Error && !has(report.policy.allow, finding.code);
}

/// Allowing a crash, or a model that does not run, must not let it through unproved.
void require_proof(size_t index, Report& report) {
  const SessionReport& session = report.sessions[index];
  if (session.timing.runs > 0 && (session.verdict == Verdict::Cpu || session.hardware == Hardware::Real)) return;
  const auto speaks_for_it = [&](const Finding& finding) {
    return has(finding.sessions, index) &&
           (refuses(report, finding) || finding.code == Code::HardwareUnproven ||
            (session.timing.runs > 0 && is_one_of(finding.code, {Code::SoftwareAdapter, Code::CpuOnly})));
  };
  if (std::ranges::any_of(report.findings, speaks_for_it)) return;
  report.findings.push_back({.code = Code::HardwareUnproven,
                             .severity = Severity::Warning,
                             .message = fmt("nothing proves that {} runs on real hardware", shortened(session.model)),
                             .help = "fix the error that keeps the model from running",
                             .sessions = {index}});
}

/// Allowing a crash or a time-out in the comparison must not let wrong outputs through.
void require_compared_outputs(const SessionEvidence& evidence, size_t index, Report& report) {
  const SessionReport& session = report.sessions[index];
  const auto refuses_it = [&](const Finding& finding) {
    return has(finding.sessions, index) && refuses(report, finding);
  };
  const bool is_cut_short = evidence.ending.end != End::Finished && evidence.ending.step > Step::Running &&
                            evidence.ending.step <= Step::RunningReference && evidence.ending.step != Step::Probing;
  if (!is_cut_short || evidence.seen.comparison || session.placement == Placement::None || evidence.plan.compare ||
      std::ranges::any_of(report.findings, refuses_it))
    return;
  report.findings.push_back(
      {.code = Code::OutputsUnchecked,
       .severity = Severity::Warning,
       .message = fmt("the check of {} ended before its outputs were compared", shortened(session.model)),
       .help = "fix the error that ended the check",
       .sessions = {index}});
}

}  // namespace

void add_admission(const Evidence& evidence, Report& report) {
  const GateEvidence& gate = evidence.gate.value();
  report.admission = {.lock = unless_empty(gate.lock_file)};
  for (size_t session = 0; session < report.sessions.size(); ++session) {
    require_proof(session, report);
    require_compared_outputs(evidence.sessions[session], session, report);
  }
  if (gate.pins) add_drift(gate, current_pins(evidence, report.sessions), report);
  // Under later rules, a report that stopped early may have no error left.
  const auto is_refusal = [&](const Finding& finding) { return refuses(report, finding); };
  if (gate.stopped_early && std::ranges::any_of(report.findings, is_refusal)) return;
  for (const Candidate& candidate : gate.candidates) BudgetJudge(candidate, report).run();
}

}  // namespace whereran::rules::inline gate
