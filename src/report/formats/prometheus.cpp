#include <map>
#include <set>

#include "report/formats/formats.hpp"
#include "report/views/commands.hpp"

namespace whereran::report::inline formats {
namespace {

std::string label(std::string_view name, std::string_view value) {
  return fmt("{}=\"{}\"", name, replace_all(replace_all(printable(value), "\\", "\\\\"), "\"", "\\\""));
}

class Gauges {
 public:
  enum class Merge : uint8_t { Sum, Least, Most };

  /// What is unknown has no sample. `merge` is for samples with the same labels, as from two sessions of one model.
  void add(std::string_view name, std::string_view help, const Strings& labels, std::optional<double> value,
           Merge merge = Merge::Most) {
    if (!value) return;
    Family& family = families_[std::string(name)];
    family.help = help;
    const auto [sample, is_new] =
        family.samples.try_emplace(labels.empty() ? "" : "{" + join(labels, ",") + "}", *value);
    double& merged = sample->second;
    if (is_new) return;
    if (merge == Merge::Sum) merged += *value;
    if (merge == Merge::Least) merged = std::min(merged, *value);
    if (merge == Merge::Most) merged = std::max(merged, *value);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text += fmt("# HELP whereran_{0} {1}\n# TYPE whereran_{0} gauge\n", name, family.help);
      for (const auto& [labels, value] : family.samples) text += fmt("whereran_{}{} {}\n", name, labels, value);
    }
    return text;
  }

 private:
  struct Family {
    std::string_view help;
    std::map<std::string, double> samples;
  };

  std::map<std::string, Family> families_;
};

std::optional<double> seconds(const std::optional<double>& milliseconds) {
  return milliseconds.transform([](double value) { return value / 1000; });
}

/// The labels that name a session.
std::string labels_of(const rules::Report& report, const rules::SessionReport& session) {
  Strings labels{label("model", session.model)};
  if (is_by_version(report)) labels.push_back(label("runtime", runtime_label(report.sessions, session)));
  if (session.label) labels.push_back(label("subject", *session.label));
  if (session.basis == rules::Basis::Predicted) labels.push_back(label("basis", name_of(session.basis)));
  return join(labels, ",");
}

void add_levels(Gauges& gauges, const rules::SessionReport& session, const std::string& model) {
  for (const Level& level : session.bench->levels) {
    const Strings labels{model, label("verdict", name_of(session.verdict)),
                         label("concurrency", std::to_string(level.concurrency)),
                         label("rate", level.rate ? fmt("{:g}", *level.rate) : "")};
    gauges.add("bench_runs_per_second", "Throughput under each load.", labels, level.runs_per_second);
    const Latency& latency = level.latency;
    for (const auto& [name, estimate] :
         {std::pair{"50", latency.p50_ms}, {"90", latency.p90_ms}, {"95", latency.p95_ms}, {"99", latency.p99_ms}}) {
      if (estimate.is_supported)
        gauges.add("bench_run_seconds", "The percentiles that the runs support.",
                   {join(labels, ","), label("percentile", name)}, estimate.value / 1000);
    }
  }
}

void add_session(Gauges& gauges, const rules::SessionReport& session, const std::string& model) {
  // An application's spare session proves nothing, and takes nothing from those that work.
  if (!session.made_by || session.timing.runs > 0 || session.verdict != rules::Verdict::Unproven) {
    gauges.add("accelerated", "1 if the verdict is accelerated.", {model},
               session.verdict == rules::Verdict::Accelerated ? 1 : 0, Gauges::Merge::Least);
  }
  for (const std::string_view verdict : names_of(session.verdict)) {
    gauges.add("verdict", "1 for the verdict that was given.", {model, label("verdict", verdict)},
               verdict == name_of(session.verdict) ? 1 : 0);
  }
  gauges.add("load_seconds", "Loading the providers and the model.", {model}, seconds(session.timing.load_ms));
  gauges.add("first_run_seconds", "The first run.", {model}, seconds(session.timing.first_run_ms));
  gauges.add("run_p50_seconds", "The median warm run.", {model}, seconds(session.timing.p50_ms));
  gauges.add("run_p95_seconds", "The 95th percentile of warm runs.", {model}, seconds(session.timing.p95_ms));
  if (session.bench) add_levels(gauges, session, model);
  if (!session.cost) return;
  gauges.add("cpu_nodes", "Nodes of real work on the CPU.", {model}, session.cost->cpu_nodes);
  gauges.add("copies", "Copies between the CPU and the device inside the graph.", {model}, session.cost->all_copies());
  for (const rules::ProviderShare& share : session.cost->providers) {
    gauges.add("nodes", "Nodes on each provider, without copies.", {model, label("provider", share.provider)},
               share.nodes);
  }
}

std::string latencies(const Application& application) {
  std::string text;
  const std::vector<double> bounds = bucket_bounds(1);
  std::set<std::string> models;
  for (const TimePart& part : application.time) {
    const std::string model =
        label("model", part.name.value_or("")) + "," + label("provider", part.provider.value_or(""));
    if (part.on != Spent::Inference || !models.insert(model).second) continue;
    uint64_t runs = 0;
    auto bucket = part.buckets.begin();
    for (const double bound : bounds) {
      for (; bucket != part.buckets.end() && bucket->up_to_ms <= bound; ++bucket) runs += bucket->runs;
      text += fmt("whereran_run_seconds_bucket{{{},le=\"{}\"}} {}\n", model,
                  bound == bounds.back() ? "+Inf" : fmt("{:g}", bound / 1000), runs);
    }
    text += fmt("whereran_run_seconds_sum{{{0}}} {1}\nwhereran_run_seconds_count{{{0}}} {2}\n", model,
                part.total_run_ms.value_or(0) / 1000, runs);
  }
  return text.empty()
             ? ""
             : "# HELP whereran_run_seconds Runs that completed.\n# TYPE whereran_run_seconds histogram\n" + text;
}

void add_gpu(Gauges& gauges, const GpuLoad& gpu) {
  const Strings labels{label("gpu", gpu.id), label("name", gpu.name),
                       label("scope", gpu.is_device_wide ? "device" : "application")};
  gauges.add("gpu_duty_cycle", "The share of the last 15 seconds in which the GPU had work.", labels, gpu.duty_cycle);
  gauges.add("gpu_memory_used_bytes", "The GPU's memory that is in use.", labels, gpu.memory_used);
  gauges.add("gpu_memory_total_bytes", "All of the GPU's memory.", labels, gpu.memory_total);
}

}  // namespace

std::string render_prometheus(const rules::Report& report) { return render_metrics(report, {}); }

std::string render_metrics(const rules::Report& report, const std::vector<GpuLoad>& gpus) {
  Gauges gauges;
  Strings models;
  for (const rules::SessionReport& session : report.sessions) {
    if (!session.made_by || !session.made_by->was_replaced) add_session(gauges, session, labels_of(report, session));
    add_unique(models, session.model);
  }
  // Every series of a check has the model, so that the files of several can be collected from one folder.
  Strings own = report.application ? Strings{} : Strings{label("model", join(models))};
  if (std::ranges::contains(report.sessions, rules::Basis::Predicted, &rules::SessionReport::basis) ||
      (report.difference && report.difference->has_prediction))
    own.push_back(label("basis", "predicted"));
  gauges.add("exit_status", "0 passed, 1 failed, 2 bad input, 3 could not find out.", own,
             static_cast<int>(report.status));
  for (const rules::Finding& finding : report.findings) {
    Strings about;
    for (const size_t session : finding.sessions) {
      if (session < report.sessions.size()) add_unique(about, labels_of(report, report.sessions[session]));
    }
    if (about.empty()) about = {label("model", report.application ? "" : join(models))};
    for (const auto& model : about) {
      gauges.add("findings", "Findings of each code.",
                 {model, label("code", name_of(finding.code)), label("severity", name_of(finding.severity)),
                  label("allowed", finding.allowed ? "true" : "false")},
                 1, Gauges::Merge::Sum);
    }
  }
  for (const GpuLoad& gpu : gpus) add_gpu(gauges, gpu);
  if (!report.application) return gauges.text();
  gauges.add("models", "Models that the application has loaded.", {}, models.size());
  return gauges.text() + latencies(*report.application);
}

}  // namespace whereran::report::inline formats
