#include "catalog/providers.hpp"
#include "rules/findings.hpp"
#include "rules/phrases.hpp"
#include "util/units.hpp"

namespace whereran {
namespace {

constexpr size_t kMostOutputs = 3;

std::string difference_text(const OutputDifference& output) {
  if (output.is_missing) return output.name + " was not returned";
  if (output.dims != output.reference_dims) {
    return fmt("{} is {}, and {} in the reference", output.name, shape_text(output.dims),
               shape_text(output.reference_dims));
  }
  if (output.not_finite > 0) {
    return fmt("{}: {} of {} values are infinite or NaN where the reference's are finite", output.name,
               count_text(output.not_finite), count_text(output.elements));
  }
  return fmt("{}: {} of {} values differ; largest scaled error {:.2g}", output.name, count_text(output.wrong),
             count_text(output.elements), output.largest_error);
}

std::string precision_text(const Comparison& comparison) {
  return comparison.precision.empty() ? "as given" : "for " + comparison.precision;
}

std::string reference_text(const std::optional<CompareRequest>& compare) {
  if (compare && !compare->other.empty()) return fmt("those of {} on the CPU", shortened(compare->other));
  return compare && !compare->golden.empty() ? fmt("the golden ones in {}", shortened(compare->golden)) : "the CPU's";
}

void add_divergence(const Comparison& comparison, Finding& finding) {
  if (comparison.hid_fault) {
    finding.evidence.push_back(
        {"fusion", "reading out that node's tensor undid a fusion and hid the fault, so the fused kernel is at fault"});
  } else if (comparison.changed_fusion) {
    finding.evidence.push_back(
        {"fusion", "tensors that ORT had fused away were read out, which changes the fusion; the fault stayed"});
  }
  if (comparison.cpu_differs_too) {
    finding.evidence.push_back({"on the CPU", "they differ too, and golden outputs have no inner tensors to trace"});
    finding.help = "the model or its inputs have changed: give the earlier model as OTHER to find the node";
  }
}

/// Both sides may agree on an image that is black.
void add_blank_outputs(const std::vector<OutputMetrics>& outputs, Findings& findings) {
  for (const OutputMetrics& output : outputs) {
    const bool has_no_number = !output.max_absolute_error && output.nans + output.infinities > 0;
    if (output.matches == true && (has_no_number || output.relative_error > 0.5)) {
      findings.push_back({.code = "blank-output",
                          .severity = Severity::Warning,
                          .message = fmt("{} {}, and the reference {}", output.name,
                                         has_no_number ? "has no finite value" : "is too near 0 to judge",
                                         has_no_number ? "has none" : "is too"),
                          .help = "their agreement proves little: give real inputs with --inputs"});
      continue;
    }
    if (!(output.image && output.image->is_black) && !(output.audio && output.audio->is_silent)) continue;
    const bool are_both = output.image ? output.image->reference_is_black : output.audio->reference_is_silent;
    findings.push_back(
        {.code = "blank-output",
         .severity = are_both ? Severity::Warning : Severity::Error,
         .message = fmt("{} is {}, and the reference {}", output.name, output.image ? "all black" : "silent",
                        are_both ? "is too" : "is not"),
         .help = are_both ? "their agreement proves little: give real inputs with --inputs"
                          : "NaNs come out so: look for an overflow in float16",
         .caused_by = output.matches == false && !are_both ? std::optional("output-mismatch") : std::nullopt});
  }
}

Finding mismatch(const Case& session, const Comparison& comparison) {
  const CheckRequest& request = session.evidence.request;
  Finding finding{
      .code = "output-mismatch",
      .message = fmt("the outputs{} differ from {}", session.working.empty() ? "" : " on " + join(session.working),
                     session.report.outputs.reference)};
  if (!comparison.first_wrong_node.empty()) {
    finding.message += fmt(", first at {} ({})", comparison.first_wrong_node, comparison.first_wrong_op);
  }
  bool is_not_finite = false;
  for (const OutputDifference& output : comparison.outputs) {
    is_not_finite |= output.not_finite > 0;
    if (!output.matches() && finding.evidence.size() < kMostOutputs)
      finding.evidence.push_back({"output", difference_text(output)});
  }
  finding.evidence.push_back({"tolerance", fmt("{:g}, {}", comparison.tolerance, precision_text(comparison))});

  const bool is_generated = std::ranges::contains(session.report.inputs, "", &InputUsed::file);
  finding.help = is_generated ? "confirm it on real inputs with --inputs, then try a newer runtime or change that node"
                              : "try a newer runtime, or change the first wrong node";
  if (captures_graph(request.providers, request.session_config)) {
    finding.help = "graph capture gives stale outputs unless every tensor is bound on the device: check without it";
  } else if (is_not_finite && comparison.precision == "float16") {
    finding.help =
        "float16 overflows above 65,504, which the CPU hides by computing in float32: keep that part of the "
        "model in float32";
  } else if (!is_not_finite && is_generated && !comparison.discontinuous_op.empty()) {
    if (!request.compare) finding.severity = Severity::Warning;
    finding.help = fmt("on generated inputs, rounding alone can flip the model's {}: give real ones with --inputs",
                       comparison.discontinuous_op);
  }
  if (request.compare && !request.compare->other.empty() && !is_not_finite)
    finding.help = is_generated
                       ? "judge it on real inputs, with --inputs. If the error is acceptable, raise --tolerance"
                       : "keep that node in higher precision, or if the error is acceptable, raise --tolerance";
  add_divergence(comparison, finding);
  return finding;
}

OutputCheck judge_comparison(const Observations& seen) {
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
      fmt("largest error {:.2g}, {}within {:g} {}", largest, largest > comparison.tolerance ? "and 99% or more " : "",
          comparison.tolerance, precision_text(comparison));
  if (wrong > 0) check.detail = fmt("{} of {}", wrong, counted(comparison.outputs.size(), "output"));
  if (!comparison.skipped.empty())
    check.detail += fmt("; {} not compared", join_some(comparison.skipped, kMostOutputs));
  if (!comparison.first_wrong_node.empty()) check.first_wrong_node = comparison.first_wrong_node;
  return check;
}

}  // namespace

OutputCheck judge_outputs(const SessionEvidence& evidence) {
  OutputCheck check = judge_comparison(evidence.seen);
  check.reference = reference_text(evidence.request.compare);
  if (const auto& comparison = evidence.seen.comparison) {
    check.changed_fusion = comparison->changed_fusion;
    check.hid_fault = comparison->hid_fault;
    check.metrics = comparison->metrics;
    if (!comparison->saved_to.empty()) check.saved_to = comparison->saved_to;
  }
  return check;
}

void add_output_findings(const Case& session, Findings& findings) {
  const std::optional<Comparison>& comparison = session.evidence.seen.comparison;
  const OutputCheck& outputs = session.report.outputs;
  const bool is_asked_for = session.evidence.request.compare.has_value();
  if (outputs.result == OutputResult::Mismatch) findings.push_back(mismatch(session, *comparison));
  add_blank_outputs(outputs.metrics, findings);
  if (is_asked_for && comparison && !comparison->skipped.empty()) {
    findings.push_back(
        {.code = "outputs-unchecked",
         .severity = Severity::Warning,
         .message = fmt("{} could not be compared", join_some(comparison->skipped, kMostOutputs)),
         .help = "only tensors that the reference also has are compared: check the rest in your own tests"});
  }
  if ((!comparison && !is_asked_for) || outputs.result != OutputResult::NotCompared) return;
  Finding finding{.code = "outputs-unchecked",
                  .severity = Severity::Note,
                  .message = "the outputs were not checked, because " + outputs.detail,
                  .help = "the placement and the timing hold; check the outputs in your own tests"};
  if (is_asked_for) {
    finding = {.code = "not-comparable",
               .severity = Severity::Warning,
               .message = "the outputs cannot be judged, because " + outputs.detail,
               .help = "fix what kept it from running"};
    if (comparison)
      finding.help =
          comparison->reference == Reference::Random
              ? "switch its noise off through its inputs, if it has one for that; or judge by the figures and files"
              : "give an export that the CPU can run as OTHER, or outputs with --golden";
  }
  if (comparison && !comparison->no_reference_message.empty())
    finding.evidence.push_back({"ORT said", comparison->no_reference_message});
  findings.push_back(std::move(finding));
}

}  // namespace whereran
