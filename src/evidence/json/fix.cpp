#include "evidence/json/json.hpp"
#include "evidence/json/mapping.hpp"

namespace whereran::inline evidence::inline json {

WHERERAN_JSON(NodeRewrite, node, op, rule, exact, model, nodes, change)
WHERERAN_JSON(LeftNode, node, op, why, model)
WHERERAN_JSON(ShapeComparison, shapes, agreement, output, relative_error, cosine, rounding_error)
WHERERAN_JSON(InexactOffer, cpu_nodes, copies, nodes, changes)
WHERERAN_JSON(FixedModel, name, original, path, obstacle, sessions, opset_before, opset_after, bytes_before,
              bytes_after, comparisons, speed, inexact)
WHERERAN_JSON(Fix, out, is_written, models, rewrites, left)

void require_sound(const Fix& fix, size_t sessions) {
  for (const FixedModel& model : fix.models) {
    if (model.sessions.empty() || std::ranges::max(model.sessions) >= sessions)
      throw FormatError("the checks of " + model.original + " are not among its sessions");
  }
}

}  // namespace whereran::inline evidence::inline json
