#include "rewrite/opsets.hpp"

#include "catalog/operators.hpp"

namespace whereran::rewrite {
namespace {

/// An attribute that later versions take as an input. The schemas say in which version.
struct Moved {
  std::string_view op;
  const char* attribute;
  size_t slot;
  AttributeType type;
};

constexpr std::array<Moved, 14> kMoved{{{"Clip", "min", 1, AttributeType::Float},
                                        {"Clip", "max", 2, AttributeType::Float},
                                        {"DFT", "axis", 2, AttributeType::Int},
                                        {"Dropout", "ratio", 1, AttributeType::Float},
                                        {"Pad", "pads", 1, AttributeType::Ints},
                                        {"Pad", "value", 2, AttributeType::Float},
                                        {"Reduce", "axes", 1, AttributeType::Ints},
                                        {"Slice", "starts", 1, AttributeType::Ints},
                                        {"Slice", "ends", 2, AttributeType::Ints},
                                        {"Slice", "axes", 3, AttributeType::Ints},
                                        {"Split", "split", 1, AttributeType::Ints},
                                        {"Squeeze", "axes", 1, AttributeType::Ints},
                                        {"TopK", "k", 1, AttributeType::Int},
                                        {"Unsqueeze", "axes", 1, AttributeType::Ints}}};

class Conversion {
 public:
  Conversion(Node node, int64_t from, int64_t to, Draft& draft)
      : node_(std::move(node)), from_(from), to_(to), draft_(draft) {}

  std::optional<Nodes> run() {
    source_ = schema_at(node_, from_);
    if (source_ == nullptr) return std::nullopt;
    if (source_ == schema_at(node_, to_)) return fits(*source_) ? std::optional(Nodes{node_}) : std::nullopt;
    replace_deprecated();
    target_ = schema_at(node_, to_);
    if (target_ == nullptr || !keep_meaning() || !move_attributes()) return std::nullopt;
    keep_defaults();
    if (!fits(*target_)) return std::nullopt;
    before_.push_back(std::move(node_));
    std::ranges::move(after_, back_inserter(before_));
    return before_;
  }

 private:
  [[nodiscard]] bool rises_to(int64_t version) const { return from_ < version && version <= to_; }
  [[nodiscard]] bool falls_from(int64_t version) const { return to_ < version && version <= from_; }
  [[nodiscard]] const Fact& input(size_t slot) const {
    return draft_.scope().fact(node_.has_input(slot) ? node_.inputs[slot] : "");
  }
  [[nodiscard]] int64_t rank() const { return input(0).dims ? std::ssize(*input(0).dims) : -1; }

  void set_input(size_t slot, const std::string& name) {
    node_.inputs.resize(std::max(node_.inputs.size(), slot + 1));
    node_.inputs[slot] = name;
    while (!node_.inputs.empty() && node_.inputs.back().empty()) node_.inputs.pop_back();
  }
  void set_input(size_t slot, const Tensor& value) { set_input(slot, draft_.add_constant(before_, value)); }

  void replace_deprecated() {
    if (node_.op == "Scatter" && rises_to(11)) node_.op = "ScatterElements";
    if (node_.op != "Upsample" || !rises_to(10)) return;
    if (const Attribute* scales = node_.attribute("scales"))
      set_input(1,
                tensor_of(Element::Float32, {std::ssize(scales->reals)}, {scales->reals.begin(), scales->reals.end()}));
    node_.unset("scales");
    node_.op = "Resize";
  }

  /// For each change of a version that its schema does not show.
  bool keep_meaning() {
    const std::string& op = node_.op;
    if (is_one_of(op, {"Softmax", "LogSoftmax", "Hardmax"}) && (rises_to(13) || falls_from(13))) return keep_rows();
    if (op == "GridSample" && (rises_to(20) || falls_from(20))) return rename_sampling_mode();
    if (op == "Split" && (rises_to(18) || falls_from(18))) return keep_split();
    if (op.ends_with("Pool") && (rises_to(22) || falls_from(22)) && may_start_in_padding()) return false;
    if (op == "Resize" && rises_to(11)) return keep_old_resize();
    if (op == "Resize" && falls_from(11)) return false;
    if (op == "Pad" && falls_from(18) && node_.has_input(3)) return pad_every_axis();
    if (op == "RoiAlign" && rises_to(16)) node_.set({"coordinate_transformation_mode", "output_half_pixel"});
    if (op == "RoiAlign" && falls_from(16)) {
      const Attribute* mode = node_.attribute("coordinate_transformation_mode");
      if (mode == nullptr || mode->text != "output_half_pixel") return false;
      node_.unset("coordinate_transformation_mode");
    }
    if (op == "Reshape" && falls_from(14) && input(1).integers() && !has(*input(1).integers(), 0))
      node_.unset("allowzero");
    if (op.starts_with("Reduce") && input(1).integers() && !input(1).integers()->empty())
      node_.unset("noop_with_empty_axes");
    if (op == "DFT" && falls_from(20) && !node_.has_input(2)) node_.set({"axis", -2});
    if (op == "BatchNormalization") return node_.outputs.size() == 1 || !(rises_to(14) || falls_from(14));
    if (op == "Dropout" && node_.has_output(1)) return !(rises_to(10) || falls_from(10));
    return !(op == "Scan" && rises_to(9)) && (!falls_from(kOldestTarget) || make_axes_positive());
  }

  /// Before opset 13, these work on all axes from `axis` on.
  bool keep_rows() {
    const int64_t axis = node_.integer("axis", from_ < 13 ? 1 : -1);
    node_.set({"axis", axis});
    if (axis == -1 || (rank() > 0 && axis == rank() - 1)) return to_ >= kOldestTarget || make_axes_positive();
    if (to_ < 13) return false;
    const std::string shape = draft_.add(before_, {.op = "Shape", .inputs = node_.inputs}, to_)[0];
    node_.inputs = draft_.add(before_, {.op = "Flatten", .inputs = node_.inputs, .attributes = node_.attributes}, to_);
    node_.set({"axis", 1});
    const std::string rows = draft_.fresh_name(node_.op);
    draft_.fact_of_new(rows) = {.type = input(0).type, .dims = input(0).dims};
    after_.push_back(
        {"Reshape", {rows, shape}, std::exchange(node_.outputs, {rows}), {}, draft_.fresh_name("Reshape")});
    return true;
  }

  /// With ceil_mode, a pool's last window may. Opset 22 drops that window.
  [[nodiscard]] bool may_start_in_padding() const {
    const Attribute* kernel = node_.attribute("kernel_shape");
    const size_t axes = kernel != nullptr && node_.integer("ceil_mode", 0) != 0 ? kernel->integers.size() : 0;
    const auto setting = [&](const char* name, size_t index, int64_t usual) {
      const Attribute* given = node_.attribute(name);
      return given != nullptr && index < given->integers.size() ? given->integers[index] : usual;
    };
    for (size_t i = 0; i < axes; ++i) {
      const int64_t reach = ((kernel->integers[i] - 1) * setting("dilations", i, 1)) + 1;
      const int64_t stride = std::max<int64_t>(1, setting("strides", i, 1));
      const int64_t after = setting("pads", axes + i, 0);
      const int64_t length = std::cmp_greater(rank(), i + 2) ? input(0).dims->at(i + 2) : -1;
      const int64_t inside = length + setting("pads", i, 0);
      if (length < 0 ? after + stride > reach : (inside + after - reach + stride - 1) / stride * stride >= inside)
        return true;
    }
    return false;
  }

  bool rename_sampling_mode() {
    const Attribute* mode = node_.attribute("mode");
    const std::string name = mode != nullptr ? mode->text : "linear";
    const std::string plain = name.starts_with("bi") ? name.substr(2) : name;
    node_.set({"mode", to_ >= 20 || plain == "nearest" ? plain : "bi" + plain});
    return to_ >= 20 || rank() == 4;
  }

  bool keep_split() {
    if (node_.has_input(1) || node_.attribute("split") != nullptr) return true;
    const int64_t parts = std::ssize(node_.outputs);
    if (to_ >= 18) {
      node_.set({"num_outputs", parts});
      return true;
    }
    // The last part may be shorter.
    const int64_t axis = node_.integer("axis", 0);
    if (axis < -rank() || axis >= rank()) return false;
    const int64_t length = input(0).dims->at(axis < 0 ? axis + rank() : axis);
    Dims lengths(parts, (length + parts - 1) / parts);
    lengths.back() = length - ((parts - 1) * lengths[0]);
    node_.unset("num_outputs");
    set_input(1, tensor_of({parts}, lengths));
    return length >= 0 && lengths.back() >= 0;
  }

  bool keep_old_resize() {
    set_input(2, std::string(node_.inputs.at(1)));
    set_input(1, tensor_of(Element::Float32, {0}, {}));
    node_.set({"coordinate_transformation_mode", "asymmetric"});
    node_.set({"nearest_mode", "floor"});
    // ORT's old Resize rounds up where it shrinks an axis.
    const Attribute* mode = node_.attribute("mode");
    if (source_->op == "Upsample" || (mode != nullptr && mode->text != "nearest")) return true;
    const auto& scales = input(2).value;
    for (size_t i = 0; scales && i < scales->size(); ++i) {
      if (scales->get(i) < 1) return false;
    }
    return scales != nullptr;
  }

  bool pad_every_axis() {
    const auto pads = input(1).integers();
    const auto axes = input(3).integers();
    if (!pads || !axes || rank() < 1 || pads->size() != 2 * axes->size()) return false;
    Dims all(2 * rank());
    for (size_t i = 0; i < axes->size(); ++i) {
      const int64_t axis = ((axes->at(i) % rank()) + rank()) % rank();
      std::tie(all[axis], all[axis + rank()]) = std::pair(pads->at(i), pads->at(i + axes->size()));
    }
    set_input(3, "");
    set_input(1, tensor_of({2 * rank()}, all));
    return true;
  }

  bool make_axes_positive() {
    const auto is_negative = [](int64_t axis) { return axis < 0; };
    const int64_t axis = node_.integer("axis", 0);
    if (axis < 0 && rank() > 0) node_.set({"axis", axis + rank()});
    const size_t slot = node_.op == "Slice" ? 3 : 1;
    const bool has_axes = is_one_of(node_.op, {"Slice", "Squeeze", "Unsqueeze"}) || node_.op.starts_with("Reduce");
    Dims axes = has_axes ? input(slot).integers().value_or(Dims{}) : Dims{};
    if (std::ranges::none_of(axes, is_negative)) return axis >= 0 || rank() > 0;
    for (int64_t& each : axes) each += each < 0 ? rank() + (node_.op == "Unsqueeze" ? std::ssize(axes) : 0) : 0;
    set_input(slot, tensor_of({std::ssize(axes)}, axes));
    return rank() >= 0;
  }

  bool move_attributes() {
    for (const Moved& moved : kMoved) {
      if (!(moved.op == "Reduce" ? node_.op.starts_with(moved.op) : node_.op == moved.op)) continue;
      const Schema::Setting* was = source_->attribute(moved.attribute);
      const bool is = target_->attribute(moved.attribute) != nullptr;
      if (was != nullptr && !is && !to_input(moved, *was)) return false;
      if (was == nullptr && is && node_.has_input(moved.slot) && !to_attribute(moved)) return false;
    }
    return true;
  }

  bool to_input(const Moved& moved, const Schema::Setting& setting) {
    const Attribute* given = node_.attribute(moved.attribute);
    if (given == nullptr && node_.op == "DFT") given = &*setting.usual;
    if (given == nullptr) return true;
    if (moved.type == AttributeType::Ints)
      set_input(moved.slot, tensor_of({std::ssize(given->integers)}, given->integers));
    if (moved.type == AttributeType::Int)
      set_input(moved.slot, tensor_of(node_.op == "TopK" ? Dims{1} : Dims{}, {given->integer}));
    if (moved.type == AttributeType::Float) {
      const Element type = node_.op == "Dropout" ? Element::Float32 : input(0).type;
      if (!model::is_numeric(type)) return false;
      set_input(moved.slot, tensor_of(type, {}, {given->real}));
    }
    node_.unset(moved.attribute);
    return true;
  }

  bool to_attribute(const Moved& moved) {
    const Fact& given = input(moved.slot);
    if (!given.value || (moved.type != AttributeType::Ints && given.value->size() != 1)) return false;
    if (moved.type == AttributeType::Float) {
      node_.set({moved.attribute, given.value->get(0)});
    } else if (const auto numbers = given.integers(); numbers && !numbers->empty()) {
      node_.set(moved.type == AttributeType::Int ? Attribute(moved.attribute, numbers->at(0))
                                                 : Attribute(moved.attribute, *numbers));
    }
    set_input(moved.slot, "");
    return true;
  }

  /// Leaves out what the target lacks if it changes nothing, and spells out a default that differs there.
  void keep_defaults() {
    for (const auto& [name, is_required, usual] : source_->attributes) {
      const Attribute* given = node_.attribute(name);
      const Schema::Setting* other = target_->attribute(name);
      const bool is_ones = given != nullptr && name == "dilations" &&
                           std::ranges::count(given->integers, 1) == std::ssize(given->integers);
      if (other == nullptr && given != nullptr && (is_ones || (usual && given->has_value_of(*usual))))
        node_.unset(name);
      if (other != nullptr && given == nullptr && usual && other->usual && !usual->has_value_of(*other->usual))
        node_.set(*usual);
    }
  }

  [[nodiscard]] bool fits(const Schema& schema) const {
    for (const Attribute& attribute : node_.attributes) {
      if (schema.attribute(attribute.name) == nullptr ||
          op::first_opset_with(node_.op, attribute.name, attribute.text) > to_)
        return false;
    }
    for (const auto& [name, is_required, usual] : schema.attributes) {
      if (is_required && node_.attribute(name) == nullptr) return false;
    }
    const auto all_fit = [&](const Strings& names, size_t formals, const auto& parameter_at) {
      for (size_t slot = 0; slot < std::max(names.size(), formals); ++slot) {
        const Parameter* parameter = (schema.*parameter_at)(slot);
        const bool is_given = slot < names.size() && !names[slot].empty();
        const Element type = is_given ? draft_.scope().fact(names[slot]).type : Element::Unknown;
        if (parameter == nullptr || (!is_given && parameter->use == Parameter::Use::Required) ||
            (type != Element::Unknown && !parameter->takes(type)))
          return false;
      }
      return true;
    };
    return all_fit(node_.inputs, schema.inputs.size(), &Schema::input) &&
           all_fit(node_.outputs, schema.outputs.size(), &Schema::output);
  }

  Node node_;
  int64_t from_;
  int64_t to_;
  Draft& draft_;
  const Schema* source_ = nullptr;
  const Schema* target_ = nullptr;
  Nodes before_;
  Nodes after_;
};

}  // namespace

std::optional<Nodes> at_opset(Node node, int64_t from, int64_t to, Draft& draft) {
  // Every opset has some form of Constant, and ORT reads them all.
  if (!node.domain.empty() || (node.op == "Constant" && node.attribute("value") != nullptr && to >= 9))
    return Nodes{std::move(node)};
  // Older opsets have other rules for broadcasting, and other types of attribute.
  constexpr int64_t kOldestWritten = 7;
  if (to < std::min(from, kOldestWritten)) return std::nullopt;
  return Conversion(std::move(node), from, to, draft).run();
}

bool is_unchanged(const Node& node, const Nodes& converted) {
  const Node& other = converted.at(0);
  return converted.size() == 1 && other.op == node.op && other.inputs == node.inputs &&
         std::ranges::is_permutation(other.attributes, node.attributes, [](const Attribute& a, const Attribute& b) {
           return a.name == b.name && a.has_value_of(b);
         });
}

}  // namespace whereran::rewrite
