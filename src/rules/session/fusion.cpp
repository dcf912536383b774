#include <set>

#include "evidence/settings.hpp"
#include "rules/session/findings.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline session {
namespace {

using Ops = std::initializer_list<std::string_view>;
using Nodes = std::vector<size_t>;

enum class Way : uint8_t { Up, Down };

class Matcher {
 public:
  explicit Matcher(const PlacedGraph& graph) : graph_(graph), flow_(graph) {}

  /// Each gives the nodes of the pattern that has this node at its heart, or none.
  [[nodiscard]] Nodes attention(size_t at) const {
    if (!is(at, {"Softmax", "BiasSoftmax"})) return {};
    const Ops products{"MatMul", "FusedMatMul", "Einsum", "Gemm"};
    Nodes nodes{at};
    const auto scores = reach(at, Way::Up, products, {"Add", "Mul", "Div", "Where", "Reshape", "Clip", "Max"}, nodes);
    const auto is_weight = [&](size_t edge) { return graph_.edges[edge].source == Source::Constant; };
    // A classifier also has a product before its Softmax, but with weights.
    const bool is_whole = scores && std::ranges::none_of(graph_.nodes[*scores].inputs, is_weight) &&
                          reach(at, Way::Down, products, {"Reshape", "Where", "Dropout", "Mul"}, nodes);
    return is_whole ? nodes : Nodes{};
  }

  [[nodiscard]] Nodes layer_norm(size_t at) const {
    if (!is(at, {"Sqrt"})) return {};
    Nodes nodes{at};
    const auto variance = reach(at, Way::Up, {"ReduceMean"}, {"Add"}, nodes);
    const auto square = variance ? reach(*variance, Way::Up, {"Pow", "Mul"}, {}, nodes) : std::nullopt;
    if (!square || !reach(at, Way::Down, {"Div", "Reciprocal"}, {}, nodes)) return {};
    if (const auto centred = reach(*square, Way::Up, {"Sub"}, {}, nodes))
      reach(*centred, Way::Up, {"ReduceMean"}, {}, nodes);
    return nodes;
  }

  [[nodiscard]] Nodes gelu(size_t at) const {
    if (!is(at, {"Erf", "Tanh"})) return {};
    Nodes nodes{at};
    auto before = reach(at, Way::Up, {"Div", "Mul"}, {}, nodes);
    if (before && is(at, {"Tanh"})) before = reach(*before, Way::Up, {"Pow"}, {"Add", "Mul"}, nodes);
    const auto sum = before ? reach(at, Way::Down, {"Add"}, {}, nodes) : std::nullopt;
    return sum && reach(*sum, Way::Down, {"Mul"}, {}, nodes) ? nodes : Nodes{};
  }

  [[nodiscard]] Nodes group_norm(size_t at) const {
    Nodes nodes{at};
    const bool is_whole = is(at, {"InstanceNormalization"}) && reach(at, Way::Up, {"Reshape"}, {"Transpose"}, nodes) &&
                          reach(at, Way::Down, {"Reshape"}, {"Transpose"}, nodes);
    return is_whole ? nodes : Nodes{};
  }

  [[nodiscard]] Nodes convolution(size_t at) const {
    const PlacedNode& node = graph_.nodes[at];
    if (!is(at, {"Conv", "NhwcConv"}) || node.has_activation || neighbours(at, Way::Down).size() != 1 ||
        graph_.edges[node.outputs[0]].is_model_output)
      return {};
    Nodes nodes{at};
    const Ops activations{"Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid"};
    return reach(at, Way::Down, activations, {}, nodes) ? nodes : Nodes{};
  }

 private:
  [[nodiscard]] bool is(size_t node, Ops ops) const { return is_one_of(graph_.nodes[node].op, ops); }

  [[nodiscard]] Nodes neighbours(size_t at, Way way) const {
    // More than any pattern has, and few enough to keep a search short.
    constexpr size_t kMost = 6;
    Nodes found;
    for (const size_t edge : way == Way::Up ? graph_.nodes[at].inputs : graph_.nodes[at].outputs) {
      if (way == Way::Up && flow_.producer[edge]) found.push_back(*flow_.producer[edge]);
      for (size_t i = 0; way == Way::Down && i < std::min(flow_.consumers[edge].size(), kMost); ++i)
        found.push_back(flow_.consumers[edge][i]);
      if (found.size() >= kMost) break;
    }
    return found;
  }

  /// The first of `wanted` that is a few steps away through `between`, casts and copies. The way there joins `path`.
  std::optional<size_t> reach(size_t from, Way way, Ops wanted, Ops between, Nodes& path, int steps = 5) const {
    for (const size_t next : neighbours(from, way)) {
      std::optional<size_t> found;
      if (is(next, wanted)) {
        found = next;
      } else if (steps > 1 && (is(next, between) || is(next, {"Cast"}) || op::is_copy(graph_.nodes[next].op))) {
        found = reach(next, way, wanted, between, path, steps - 1);
      }
      if (!found) continue;
      path.push_back(next);
      return found;
    }
    return std::nullopt;
  }

  const PlacedGraph& graph_;
  Flow flow_;
};

bool is_fused(Kernel kind, const PlacedNode& node) {
  const std::string& op = node.op;
  switch (kind) {
    case Kernel::Attention: return op.contains("Attention") && !node.is_partition;
    case Kernel::LayerNorm: return op.ends_with("LayerNormalization") || op == "RMSNormalization";
    case Kernel::Gelu: return op.ends_with("Gelu") && op != "QuickGelu";
    case Kernel::GroupNorm: return op.ends_with("GroupNorm") || op == "GroupNormalization";
    case Kernel::ConvActivation: break;
  }
  return op.contains("Conv") && node.has_activation;
}

/// ORT's own tool, which knows more ways to write a pattern than a session does.
std::string offline_step(const SessionEvidence& evidence, std::string_view type) {
  const SessionSpec& request = evidence.request;
  return fmt(
      "`python -m onnxruntime.transformers.optimizer --input {} --output fused.onnx --model_type {} --opt_level 0`",
      shell_quote(request.source.empty() ? request.model : request.source), type);
}

std::string step_for(Kernel kind, const SessionEvidence& evidence, const std::string& provider, bool has_convolutions) {
  const SessionSpec& request = evidence.request;
  const bool is_held_back =
      (request.source.empty() &&
       read_settings(request.settings).optimisation.value_or(Optimisation::All) < Optimisation::Extended) ||
      request.optimisation.value_or(2) < 2;
  if (is_held_back && kind != Kernel::GroupNorm) return "raise the optimisation level to extended or all";
  const auto has_input = [&](const char* name) {
    return std::ranges::contains(evidence.seen.inputs, name, &InputUsed::name);
  };
  std::string_view type = "bert";
  if (has_convolutions && (has_input("timestep") || kind == Kernel::GroupNorm)) type = "unet";
  if (has_input("latent_sample")) type = "vae";
  switch (kind) {
    case Kernel::Attention:
      return fmt("try {}, with your architecture as the type; or export it at opset 23, which has Attention",
                 offline_step(evidence, type));
    case Kernel::LayerNorm:
      return fmt("export it at opset 17 or later, which has LayerNormalization; or try {}",
                 offline_step(evidence, type));
    case Kernel::Gelu:
      return fmt("export it at opset 20 or later, which has Gelu; or try {}", offline_step(evidence, type));
    case Kernel::GroupNorm:
      return descriptor_of(provider).has_group_norm
                 ? fmt("try {}. The result no longer loads on the CPU", offline_step(evidence, type))
                 : fmt("{} has no such kernel: CUDA has one, and providers that compile the model fuse this pattern",
                       provider);
    case Kernel::ConvActivation: break;
  }
  return descriptor_of(provider).has_group_norm
             ? "CUDA has not fused these since ORT 1.20: TensorRT does"
             : fmt("{} does not fuse this activation or type: a compiling provider may", provider);
}

}  // namespace

std::optional<std::vector<Fusion>> find_fusions(const SessionEvidence& evidence) {
  if (!evidence.graph || !evidence.graph->edges_are_final || !evidence.graph->conflict.empty()) return std::nullopt;
  const std::vector<PlacedNode>& nodes = evidence.graph->nodes;
  double arithmetic = 0;
  double working = 0;
  bool has_convolutions = false;
  for (const PlacedNode& node : nodes) {
    arithmetic += node.arithmetic.value_or(0);
    working += op::is_copy(node.op) ? 0 : 1;
    has_convolutions |= node.op.contains("Conv");
  }
  const Matcher matcher(*evidence.graph);
  std::vector<Fusion> fusions;
  for (const auto& [kind, pattern_at] : {std::pair{Kernel::Attention, &Matcher::attention},
                                         {Kernel::LayerNorm, &Matcher::layer_norm},
                                         {Kernel::Gelu, &Matcher::gelu},
                                         {Kernel::GroupNorm, &Matcher::group_norm},
                                         {Kernel::ConvActivation, &Matcher::convolution}}) {
    Fusion fusion{.kind = kind};
    std::set<size_t> members;
    for (size_t at = 0; at < nodes.size(); ++at) {
      fusion.fused += is_fused(kind, nodes[at]) ? 1 : 0;
      const Nodes pattern = (matcher.*pattern_at)(at);
      members.insert(pattern.begin(), pattern.end());
      if (pattern.empty() || fusion.unfused++ > 0) continue;
      fusion.example = nodes[at].name;
      fusion.step = step_for(kind, evidence, nodes[at].provider, has_convolutions);
    }
    std::erase_if(members, [&](size_t member) { return op::is_copy(nodes[member].op); });
    double own = 0;
    for (const size_t member : members) own += nodes[member].arithmetic.value_or(0);
    if (arithmetic > 0) fusion.unfused_arithmetic_share = own / arithmetic;
    fusion.unfused_node_share = static_cast<double>(members.size()) / std::max(working, 1.0);
    if (fusion.fused + fusion.unfused > 0) fusions.push_back(std::move(fusion));
  }
  return fusions;
}

Findings fusion_findings(const SessionReport& session) {
  Findings findings;
  for (const Fusion& fusion : session.fusions.value_or(std::vector<Fusion>{})) {
    if (fusion.unfused == 0) continue;
    const auto share = fusion.unfused_arithmetic_share;
    findings.push_back({.code = Code::UnfusedPattern,
                        .severity = Severity::Note,
                        .message = fmt("{} runs as separate nodes in {}: {} of the nodes{}", name_of(fusion.kind),
                                       counted(fusion.unfused, "place"), share_text(fusion.unfused_node_share),
                                       share ? fmt(", and {} of the arithmetic", share_text(*share)) : ""),
                        .evidence = {{"such as", fusion.example.value_or("")}},
                        .help = fusion.step.value_or("")});
  }
  return findings;
}

}  // namespace whereran::rules::inline session
