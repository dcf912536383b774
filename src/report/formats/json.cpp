#include "evidence/json/json.hpp"

#include "evidence/json/mapping.hpp"
#include "report/formats/formats.hpp"
#include "util/encoding.hpp"

// Each mapping is in the namespace of its type, where the JSON library looks for it.
namespace whereran {

void to_json(Json& json, Status value) { json = static_cast<int>(value); }
void from_json(const Json& json, Status& value) {
  const auto number = json.get<int64_t>();
  if (number < 0 || number > static_cast<int>(Status::Undecided)) throw FormatError("its status is not from 0 to 3");
  value = static_cast<Status>(number);
}

}  // namespace whereran

namespace whereran::rules {

WHERERAN_JSON(Fact, label, text)
WHERERAN_JSON(Finding, code, severity, allowed, message, evidence, help, caused_by, sessions)
WHERERAN_JSON(NodeResult, name, op, provider, reason, subgraph, members, cpu_ms, calls, inferred)
WHERERAN_JSON(ProviderShare, provider, nodes, arithmetic_share)
WHERERAN_JSON(OperatorGroup, op, reason, nodes, cpu_ms, example, detail, taken_when, whole_model)
WHERERAN_JSON(CopyResult, tensor, is_to_cpu, cause, node, op, bytes)
WHERERAN_JSON(Island, nodes, main_node, ops, cpu_ms, copies, copied_bytes)
WHERERAN_JSON(Cost, providers, cpu_nodes, cpu_ms, cpu_arithmetic_share, copies, copied_bytes, shape_nodes, other_copies,
              operators, islands, every_copy, graph_capture_obstacle)
WHERERAN_JSON(RuntimeUsed, version, path, found_by)
WHERERAN_JSON(LibraryResult, name, needed_by, on_demand, path, version, found_by, shadows)
WHERERAN_JSON(LogSummary, name, lines)
WHERERAN_JSON(Device, name, proof)
WHERERAN_JSON(OutputCheck, result, detail, tolerance, largest_error, first_wrong_node, changed_fusion, hid_fault,
              reference, metrics, saved_to)
WHERERAN_JSON(MadeBy, pid, program, group, sessions, was_replaced, named_no_provider)
WHERERAN_JSON(Fusion, kind, fused, unfused, unfused_node_share, unfused_arithmetic_share, example, step)
WHERERAN_JSON(EngineResult, folder, kind, is_current, was_rebuilt, changes)
WHERERAN_JSON(SessionReport, model, runtime, built_in, requested, automatic, active, basis, verdict, summary, placement,
              hardware, device, timing, outputs, inputs, cost, nodes, stack, libraries, made_by, label,
              first_divergence, bench, options, sm, lacks_code_for_sm, settings, fusions, engine)
WHERERAN_JSON(PipelineReport, folder, label, verdict, family, height, width, batch, steps, parts, pass)
void to_json(Json& json, const Policy& value) {
  json = {{"max_cpu_nodes", value.max_cpu_nodes}, {"allow", value.allow}};
  if (value.is_strict) json["is_strict"] = true;
  if (!value.required.empty()) json["required"] = value.required;
  if (value.notes_fusion) json["notes_fusion"] = true;
}

void from_json(const Json& json, Policy& value) {
  get_field(json, "max_cpu_nodes", value.max_cpu_nodes);
  get_field(json, "allow", value.allow);
  get_field(json, "is_strict", value.is_strict);
  get_field(json, "required", value.required);
  get_field(json, "notes_fusion", value.notes_fusion);
}
WHERERAN_JSON(Change, model, topic, what, before, after, is_regression)
WHERERAN_JSON(Difference, before, after, has_prediction, changes)
WHERERAN_JSON(BudgetResult, model, key, limit, measured, is_met, detail)
WHERERAN_JSON(Admission, lock, budgets)
WHERERAN_JSON(ImageRuntimeResult, path, version, built_in, checked, cuda, minimum_driver, architectures, libraries)
WHERERAN_JSON(Saving, code, what, bytes, change)
WHERERAN_JSON(WorkloadResult, name, gpu)
WHERERAN_JSON(ImageReport, target, format, tag, platform, others, os, layers, bytes, runtimes, savings, workloads)
WHERERAN_JSON(Report, schema, command, version, status, sessions, pipelines, findings, environment, log, application,
              difference, admission, image, tuning, prebuild, fix, unfixed, generations, policy, evidence)

}  // namespace whereran::rules

namespace whereran::report::inline formats {

namespace {

/// A report nests 11 deep.
constexpr int kMostNesting = 64;

/// Indented, but with each node, row and list of names on one line, so that a large graph stays readable and small.
void lay_out(const Json& json, const std::string& indent, std::string& text) {
  const bool is_flat_list = json.is_array() && std::ranges::none_of(json, &Json::is_structured);
  if (!json.is_structured() || json.empty() || is_flat_list) {
    text += dump(json);
    return;
  }
  const std::string inner = indent + "  ";
  const char* separator = json.is_object() ? "{\n" : "[\n";
  for (const auto& [key, value] : json.items()) {
    text += std::exchange(separator, ",\n") + inner + (json.is_object() ? dump(key) + ": " : "");
    const bool is_row = json.is_array() && indent.size() > 2;
    if (is_row || (indent.empty() && key == "evidence")) {
      text += dump(value);
    } else {
      lay_out(value, inner, text);
    }
  }
  text += "\n" + indent + (json.is_object() ? "}" : "]");
}

Json parse_limited(const std::string& text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == ']' || c == '}')) --depth;
    if (!in_string && (c == '[' || c == '{') && ++depth > kMostNesting) {
      throw FormatError(fmt("it nests more than {} deep", kMostNesting));
    }
  }
  return parse(text);
}

}  // namespace

std::string render_json(const rules::Report& report) {
  std::string text;
  lay_out(Json(report), "", text);
  return text + "\n";
}

rules::Report parse_report(std::string_view bytes) {
  try {
    const Json json = parse_limited(decode_text(bytes));
    for (const char* key : {"schema", "command", "sessions", "findings"}) {
      if (!json.contains(key) || json[key].is_null()) throw FormatError(fmt("it has no \"{}\"", key));
    }
    if (json["schema"] != rules::kReportSchema) {
      throw FormatError(fmt("its schema is {}, and this whereran reads {}", dump(json["schema"]).substr(0, 20),
                            rules::kReportSchema));
    }
    auto report = json.get<rules::Report>();
    report.evidence.command = report.command;
    require_sound(report.evidence);
    if (report.prebuild) require_sound(*report.prebuild, report.sessions.size());
    if (report.fix) require_sound(*report.fix, std::min(report.sessions.size(), report.unfixed.size()));
    for (const auto* generations : {&report.generations, &report.evidence.generations}) {
      const size_t sessions =
          generations == &report.generations ? report.sessions.size() : report.evidence.sessions.size();
      if (std::ranges::any_of(*generations, [&](const Generation& each) { return each.session >= sessions; }))
        throw FormatError("a generation is of a session that it does not have");
    }
    if (report.tuning && report.sessions.empty()) throw FormatError("it has no session that was tuned");
    for (const Pipeline& pipeline : report.pipelines) require_sound(pipeline, report.sessions.size());
    for (const rules::SessionReport& session : report.sessions) {
      if (session.bench && session.bench->levels.empty()) throw FormatError("a session's bench has no levels");
    }
    return report;
  } catch (const Json::exception& error) {
    throw FormatError(std::string(between(error.what(), "] ", "").value_or(error.what()).substr(0, 200)));
  }
}

}  // namespace whereran::report::inline formats
