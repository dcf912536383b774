#include "catalog/providers.hpp"
#include "rules/findings.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

constexpr size_t kMostOutputs = 3;

std::string difference_text(const OutputDifference& output) {
  if (output.is_missing) return output.name + " was not returned";
  if (output.dims != output.reference_dims) {
    return fmt("{} is {}, and {} on the CPU", output.name, shape_text(output.dims), shape_text(output.reference_dims));
  }
  if (output.not_finite > 0) {
    return fmt("{}: {} of {} values are infinite or NaN where the CPU's are finite", output.name,
               count_text(output.not_finite), count_text(output.elements));
  }
  return fmt("{}: {} of {} values differ; largest error {:.2g}", output.name, count_text(output.wrong),
             count_text(output.elements), output.largest_error);
}

bool captures_graph(const CheckRequest& request) {
  const auto is_on = [](const auto& option) { return is_graph_capture_key(option.first) && option.second != "0"; };
  return std::ranges::any_of(request.session_config, is_on) ||
         std::ranges::any_of(request.providers,
                             [&](const auto& choice) { return std::ranges::any_of(choice.options, is_on); });
}

Finding mismatch(const Case& session, const Comparison& comparison) {
  Finding finding{.code = "output-mismatch",
                  .message = fmt("the outputs on {} differ from the CPU's", join(session.working))};
  if (session.working.empty()) finding.message = "the outputs differ from the CPU's";
  if (!comparison.first_wrong_node.empty()) {
    finding.message += fmt(", first at {} ({})", comparison.first_wrong_node, comparison.first_wrong_op);
  }
  bool is_not_finite = false;
  for (const OutputDifference& output : comparison.outputs) {
    is_not_finite |= output.not_finite > 0;
    if (!output.matches() && finding.evidence.size() < kMostOutputs)
      finding.evidence.push_back({"output", difference_text(output)});
  }
  finding.evidence.push_back({"tolerance", fmt("{:g}, for {}", comparison.tolerance, comparison.precision)});

  const bool is_generated = std::ranges::contains(session.report.inputs, "", &InputUsed::file);
  finding.help = is_generated ? "confirm it on real inputs with --inputs, then try a newer runtime or change that node"
                              : "try a newer runtime, or change the first wrong node";
  if (captures_graph(session.evidence.request)) {
    finding.help = "graph capture gives stale outputs unless every tensor is bound on the device: check without it";
  } else if (is_not_finite && comparison.precision == "float16") {
    finding.help =
        "float16 overflows above 65,504, which the CPU hides by computing in float32: keep that part of the "
        "model in float32";
  } else if (!is_not_finite && is_generated && !comparison.discontinuous_op.empty()) {
    finding.severity = Severity::Warning;
    finding.help = fmt("on generated inputs, rounding alone can flip the model's {}: give real ones with --inputs",
                       comparison.discontinuous_op);
  }
  return finding;
}

}  // namespace

OutputCheck judge_outputs(const Observations& seen) {
  if (!seen.comparison)
    return {.detail = seen.timing.runs > 0 ? "no accelerator's outputs were compared" : "no run completed"};
  const Comparison& comparison = *seen.comparison;
  if (comparison.reference == Reference::Random) return {.detail = "the model is random: two runs on the CPU differ"};
  if (comparison.reference == Reference::NoReference)
    return {.detail = "there is no reference: the CPU cannot run this model"};
  if (comparison.outputs.empty()) return {.detail = "no output is a tensor of a type that can be compared"};

  double largest = 0;
  for (const OutputDifference& output : comparison.outputs) largest = std::max(largest, output.largest_error);
  const auto wrong = comparison.outputs.size() -
                     static_cast<size_t>(std::ranges::count_if(comparison.outputs, &OutputDifference::matches));
  OutputCheck check{.result = wrong == 0 ? OutputResult::Match : OutputResult::Mismatch,
                    .tolerance = comparison.tolerance,
                    .largest_error = largest};
  check.detail =
      fmt("largest error {:.2g}, {}within {:g} for {}", largest,
          largest > comparison.tolerance ? "and 99% or more " : "", comparison.tolerance, comparison.precision);
  if (wrong > 0) check.detail = fmt("{} of {}", wrong, counted(comparison.outputs.size(), "output"));
  if (!comparison.skipped.empty())
    check.detail += fmt("; {} not compared", join_some(comparison.skipped, kMostOutputs));
  if (!comparison.first_wrong_node.empty()) check.first_wrong_node = comparison.first_wrong_node;
  return check;
}

void add_output_findings(const Case& session, Findings& findings) {
  const std::optional<Comparison>& comparison = session.evidence.seen.comparison;
  const OutputCheck& outputs = session.report.outputs;
  if (!comparison || outputs.result == OutputResult::Match) return;
  if (outputs.result == OutputResult::Mismatch) return findings.push_back(mismatch(session, *comparison));
  Finding finding{.code = "outputs-unchecked",
                  .severity = Severity::Note,
                  .message = "the outputs were not checked, because " + outputs.detail,
                  .help = "the placement and the timing hold; check the outputs in your own tests"};
  if (!comparison->no_reference_message.empty())
    finding.evidence.push_back({"ORT said", comparison->no_reference_message});
  findings.push_back(std::move(finding));
}

}  // namespace whereran
