#include "evidence/json.hpp"
#include "evidence/json_support.hpp"

namespace whereran {

WHERERAN_JSON(Edge, name, type, dims, source, is_model_output)
WHERERAN_JSON(CpuTally, nodes, computing, products, operators, copies, has_all)
WHERERAN_JSON(ChangeTrial, before, after, changes_outputs)
WHERERAN_JSON(Probe, provider, op, opset, taken_as_it_is, change, change_text, variants_tried, trial)
WHERERAN_JSON(PlacedNode, name, op, domain, provider, subgraph, inputs, outputs, members, is_partition, has_body,
              forced_to_cpu, serves_cpu_nodes, inferred, probe, calls, cpu_ms, arithmetic, has_activation)
WHERERAN_JSON(PlacedGraph, nodes, edges, probes, edges_are_final, conflict, detail)

}  // namespace whereran
