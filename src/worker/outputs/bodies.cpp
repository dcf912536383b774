#include "worker/outputs/bodies.hpp"

#include "model/edit/body_model.hpp"
#include "protocol/channel.hpp"

namespace whereran::worker::inline outputs {
namespace {

constexpr double kLongestLoopMilliseconds = 60'000;

model::Tensor scalar(std::string name, Element type, double value) {
  model::Tensor tensor{std::move(name), type, {}, std::string(byte_count(type, 1), '\0')};
  tensor.set(0, value);
  return tensor;
}

/// One side's node, with the values that reach it.
class Holder {
 public:
  Holder(const TestedModel& tested, Side side, const model::Node& node)
      : tested_(tested), side_(side), graph_(side == Side::Cpu ? tested.cpu_graph() : tested.graph()), node_(node) {
    Strings names;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (const model::Value* input = graph_.input_of(node, slot)) add_unique(names, input->name);
    }
    for (const char* attribute : {"then_branch", "else_branch", "body"}) {
      for (const auto& name : model::body_of(graph_, node, attribute).captured) add_unique(names, name);
    }
    values_ = read_out(tested, side, tested.inputs().tensors, names, Step::LocatingMismatch).value_or(Tensors{});
  }

  /// Null if it is left out, or could not be read.
  [[nodiscard]] const model::Tensor* input(size_t slot) const {
    const model::Value* value = graph_.input_of(node_, slot);
    const model::Tensor* tensor = value != nullptr ? find_tensor(values_, value->name) : nullptr;
    return tensor != nullptr && tensor->type != Element::Unknown ? tensor : nullptr;
  }

  /// Makes the body's session. False if that fails.
  bool open(const char* attribute) {
    body_ = model::body_of(graph_, node_, attribute);
    for (size_t slot = 0; slot < body_.inputs.size(); ++slot) {
      const model::Tensor* given = slot == 0 ? nullptr : input(slot);
      if (given == nullptr && slot > 1) return false;
      inputs_.push_back(given != nullptr ? *given : scalar("", slot == 0 ? Element::Int64 : Element::Bool, slot));
      inputs_.back().name = body_.inputs[slot];
    }
    for (const auto& name : body_.captured) {
      const model::Tensor* value = find_tensor(values_, name);
      if (value == nullptr || value->type == Element::Unknown) return false;
      inputs_.push_back(*value);
    }
    alone_ = tested_.with_graph(model::Graph::parse(model::body_as_model(graph_, body_, inputs_)));
    auto made =
        alone_->create(side_ == Side::Cpu ? alone_->cpu_skeleton() : alone_->skeleton(alone_->active())).session;
    if (made) session_ = std::move(*made);
    return made.has_value();
  }

  /// In the body's order. Empty if the run fails.
  [[nodiscard]] Tensors run() const {
    const Tensors all = run_once(*alone_, *session_, inputs_, Step::LocatingMismatch).value_or(Tensors{});
    Tensors outputs;
    for (const auto& name : body_.outputs) {
      if (find_tensor(all, name) == nullptr) return {};
      outputs.push_back(*find_tensor(all, name));
    }
    return outputs;
  }

  /// A Loop's body gives its condition and its state first.
  void go_to_step(int64_t step, const Tensors& outputs) {
    inputs_.at(0).set(0, static_cast<double>(step));
    for (size_t slot = 2; slot < body_.inputs.size(); ++slot) {
      const model::Tensor& next = outputs.at(slot - 1);
      const bool are_numbers = model::is_numeric(next.type) && model::is_numeric(inputs_[slot].type);
      inputs_[slot] = are_numbers ? model::converted(next, inputs_[slot].type) : next;
      inputs_[slot].name = body_.inputs[slot];
    }
  }

  [[nodiscard]] TestedModel as_model() const { return alone_->with_inputs({inputs_}); }

 private:
  const TestedModel& tested_;
  Side side_;
  const model::Graph& graph_;
  const model::Node& node_;
  Tensors values_;
  model::Body body_;
  Tensors inputs_;
  std::optional<TestedModel> alone_;
  std::optional<Session> session_;
};

/// The reference may be another export, whose nodes have other names.
const model::Node* counterpart_of(const model::Graph& graph, const model::Node& node, const model::Graph& other) {
  const model::Value* output = graph.output_of(node, 0);
  const model::Value* value = output != nullptr ? other.find_value(output->name) : nullptr;
  if (value == nullptr || value->producer == model::kOmitted) return nullptr;
  const model::Node& found = other.nodes[value->producer];
  return found.op == node.op && found.subgraph.empty() && found.inputs.size() == node.inputs.size() ? &found : nullptr;
}

bool is_true(const model::Tensor& condition) { return condition.size() == 1 && condition.get(0) != 0; }

}  // namespace

std::optional<WrongBody> find_wrong_body(const TestedModel& tested, const TestedModel& reference,
                                         const model::Node& node, const Comparing& compare) {
  const model::Node* other = counterpart_of(tested.graph(), node, reference.cpu_graph());
  if (!is_one_of(node.op, {"If", "Loop"}) || other == nullptr) return std::nullopt;
  const bool is_loop = node.op == "Loop";
  Holder expected(reference, Side::Cpu, *other);
  Holder actual(tested, Side::Providers, node);
  // An If's condition, or a Loop's count of steps.
  const model::Tensor* first = expected.input(0);
  if (!is_loop && first == nullptr) return std::nullopt;
  const char* attribute = is_loop ? "body" : is_true(*first) ? "then_branch" : "else_branch";
  if (!expected.open(attribute) || !actual.open(attribute)) return std::nullopt;
  const double steps = !is_loop ? 1 : first != nullptr && first->size() == 1 ? first->get(0) : INFINITY;
  const std::string name = tested.names().original_name(node.name);
  const os::Stopwatch time;
  for (int64_t step = 0; static_cast<double>(step) < steps && time.milliseconds() < kLongestLoopMilliseconds; ++step) {
    const Tensors wanted = expected.run();
    const Tensors got = actual.run();
    if (wanted.empty() || got.size() != wanted.size()) break;
    for (size_t i = 0; i < got.size(); ++i) {
      if (const OutputDifference difference = compare(got[i], wanted[i]); difference.differs()) {
        return WrongBody{actual.as_model(), expected.as_model(), difference, wanted[i].name,
                         is_loop ? fmt("step {} of {}", step + 1, name) : fmt("the {} of {}", attribute, name)};
      }
    }
    if (!is_loop || !is_true(wanted[0])) break;
    for (Holder* side : {&expected, &actual}) side->go_to_step(step + 1, wanted);
  }
  return std::nullopt;
}

}  // namespace whereran::worker::inline outputs
