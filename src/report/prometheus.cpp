#include <map>

#include "report/formats.hpp"

namespace whereran {
namespace {

std::string label(std::string_view name, std::string_view value) {
  return fmt("{}=\"{}\"", name, replace_all(replace_all(printable(value), "\\", "\\\\"), "\"", "\\\""));
}

class Gauges {
 public:
  /// What is unknown has no sample. Samples with the same labels are added up.
  void add(std::string_view name, std::string_view help, const Strings& labels, std::optional<double> value) {
    if (!value) return;
    Family& family = families_[std::string(name)];
    family.help = help;
    family.samples[labels.empty() ? "" : "{" + join(labels, ",") + "}"] += *value;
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

void add_session(Gauges& gauges, const SessionReport& session) {
  const std::string model = label("model", session.model);
  gauges.add("accelerated", "1 if the verdict is accelerated.", {model},
             session.verdict == Verdict::Accelerated ? 1 : 0);
  for (const std::string_view verdict : names_of(session.verdict)) {
    gauges.add("verdict", "1 for the verdict that was given.", {model, label("verdict", verdict)},
               verdict == name_of(session.verdict) ? 1 : 0);
  }
  gauges.add("load_seconds", "Loading the providers and the model.", {model}, seconds(session.timing.load_ms));
  gauges.add("first_run_seconds", "The first run.", {model}, seconds(session.timing.first_run_ms));
  gauges.add("run_p50_seconds", "The median warm run.", {model}, seconds(session.timing.p50_ms));
  gauges.add("run_p95_seconds", "The 95th percentile of warm runs.", {model}, seconds(session.timing.p95_ms));
  if (!session.cost) return;
  gauges.add("cpu_nodes", "Nodes of real work on the CPU.", {model}, session.cost->cpu_nodes);
  gauges.add("copies", "Copies that CPU islands cause.", {model}, session.cost->copies);
  for (const ProviderShare& share : session.cost->providers) {
    gauges.add("nodes", "Nodes on each provider, without copies.", {model, label("provider", share.provider)},
               share.nodes);
  }
}

}  // namespace

std::string render_prometheus(const Report& report) {
  Gauges gauges;
  Strings models;
  for (const SessionReport& session : report.sessions) {
    add_session(gauges, session);
    models.push_back(session.model);
  }
  // Every series has the model, so that the files of several checks can be collected from one folder.
  const std::string model = label("model", join(models));
  gauges.add("exit_status", "0 passed, 1 failed, 2 bad input, 3 could not find out.", {model},
             static_cast<int>(report.status));
  for (const Finding& finding : report.findings) {
    gauges.add("findings", "Findings of each code.",
               {model, label("code", finding.code), label("severity", name_of(finding.severity)),
                label("allowed", finding.allowed ? "true" : "false")},
               1);
  }
  return gauges.text();
}

}  // namespace whereran
