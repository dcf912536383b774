#include "evidence/json/json.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::inline evidence::inline json {

WHERERAN_JSON(Edge, name, type, dims, source, is_model_output)
WHERERAN_JSON(CpuTally, nodes, computing, products, operators, copies, has_all)
WHERERAN_JSON(ChangeTrial, before, after, changes_outputs)
WHERERAN_JSON(AtOpset, opset)
WHERERAN_JSON(WithType, from, to)
WHERERAN_JSON(WithResultType, type)
WHERERAN_JSON(WithAttribute, name, value)
WHERERAN_JSON(WithoutAttributes, names)
WHERERAN_JSON(WithoutInput, name)
WHERERAN_JSON(WithOutputs, count)
WHERERAN_JSON(WithOption, key, value)
WHERERAN_JSON(Described, text)
WHERERAN_JSON_VARIANT(Edit, "opset", "type", "result-type", "attribute", "no-attributes", "no-input", "outputs",
                      "option", "described")

void to_json(Json& json, const Probe& value) {
  WHERERAN_PUT(Probe, provider, op, opset, taken_as_it_is, nodes, variants_tried, trial, rewrite)
  put_field(json, "change", value.change.transform([](const ProbeChange& change) { return change.reason; }));
  json["change_text"] = value.change.value_or(ProbeChange{}).text();
  json["edits"] = value.change.value_or(ProbeChange{}).edits;
}

void from_json(const Json& json, Probe& value) {
  WHERERAN_GET(Probe, provider, op, opset, taken_as_it_is, nodes, variants_tried, trial, rewrite)
  if (json.value("change", Json()).is_null()) return;
  ProbeChange& change = value.change.emplace(json["change"].get<Reason>());
  get_field(json, "edits", change.edits);
  if (!change.edits.empty()) return;
  const std::string text = json.value("change_text", "");
  const auto key = between(text, "with the provider option ", "=");
  change.edits = {key ? Edit(WithOption{std::string(*key), text.substr(text.rfind('=') + 1)}) : Described{text}};
}

WHERERAN_JSON(PlacedNode, name, op, domain, provider, subgraph, inputs, outputs, members, is_partition, has_body,
              forced_to_cpu, serves_cpu_nodes, inferred, probe, calls, cpu_ms, arithmetic, has_activation)
WHERERAN_JSON(PlacedGraph, nodes, edges, probes, edges_are_final, conflict, detail, has_guessed_sizes)

}  // namespace whereran::inline evidence::inline json
