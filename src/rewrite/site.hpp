#pragma once

#include "rewrite/draft.hpp"

/// What a rewrite is written in. It reads a node, and makes others, as the newest opset has them.
namespace whereran::rewrite {

/// A rewrite's guard does not hold.
class Unfit : public std::exception {};

inline void require(bool holds) {
  if (!holds) throw Unfit();
}

class Site;
class Value;
using Values = std::vector<Value>;
using Attributes = std::vector<Attribute>;

/// A tensor. Each function that returns another one adds the nodes that compute it. One that needs to know more of the
/// tensor than is known throws Unfit.
class Value {
 public:
  /// An optional input or output that is left out.
  Value() = default;
  Value(Site& site, std::string name) : site_(&site), name_(std::move(name)) {}

  explicit operator bool() const { return !name_.empty(); }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Site& site() const;
  [[nodiscard]] const Fact& fact() const;
  [[nodiscard]] Element type() const { return fact().type; }
  [[nodiscard]] int64_t rank() const;
  /// Counted from the front.
  [[nodiscard]] int64_t axis(int64_t axis) const;
  /// -1 if it is dynamic.
  [[nodiscard]] int64_t dim(int64_t axis) const;
  [[nodiscard]] int64_t fixed_dim(int64_t axis) const;
  /// Of a constant.
  [[nodiscard]] Dims integers() const;
  [[nodiscard]] double number() const;

  /// The operator on this, and then on `others`.
  [[nodiscard]] Value then(std::string op, Values others = {}, Attributes attributes = {}) const;
  [[nodiscard]] Value cast(Element type) const;
  /// As float32, if it has 16 bits.
  [[nodiscard]] Value wide() const;
  /// A scalar of its type.
  [[nodiscard]] Value like(double number) const;
  /// The same, known to hold only whole numbers in this range.
  [[nodiscard]] Value whole(Range range) const;

  [[nodiscard]] Value shape() const;
  /// Parts of its shape, as lists.
  [[nodiscard]] Value length(int64_t axis) const;
  [[nodiscard]] Value lengths(int64_t first, int64_t end) const;
  /// The product of its lengths from that axis on, as a list.
  [[nodiscard]] Value size_from(int64_t axis) const;
  /// The lists are joined. A 0 keeps that dimension. A -1 beside the batch's length fails if the batch is empty.
  [[nodiscard]] Value reshape(const Values& lists) const;
  [[nodiscard]] Value reshape(const Dims& dims) const;
  [[nodiscard]] Value unsqueeze(const Dims& axes) const;
  [[nodiscard]] Value squeeze(const Dims& axes) const;
  [[nodiscard]] Value transpose(Dims order) const;
  [[nodiscard]] Value slice(int64_t axis, int64_t first, int64_t end, int64_t step = 1) const;
  /// Keeps the axes.
  [[nodiscard]] Value reduce(std::string op, const Dims& axes) const;
  /// A list, shaped so that it runs along `axis` of `other`.
  [[nodiscard]] Value along(const Value& other, int64_t axis) const;
  /// For a list of one length: 0, 1, ... up to it.
  [[nodiscard]] Value count_up() const;

 private:
  Site* site_ = nullptr;
  std::string name_;
};

/// A tensor, or a number that takes the type of the tensor beside it.
struct Operand {
  Operand(Value own) : value(std::move(own)) {}
  Operand(double own) : number(own) {}

  Value value;
  double number = 0;
};

Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator<(const Operand& a, const Operand& b);
Value operator>(const Operand& a, const Operand& b);
Value equal(const Operand& a, const Operand& b);
/// One of the two choices must be a tensor.
Value where(const Value& condition, const Operand& yes, const Operand& no);
Value concat(const Values& parts, int64_t axis);
/// first, first + 1, ... up to `end`.
Dims axes_between(int64_t first, int64_t end);

/// One node, and what is being made to take its place.
class Site {
 public:
  Site(Node node, Draft& draft) : node_(std::move(node)), draft_(draft), outputs_(node_.outputs) {}

  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] Draft& draft() const { return draft_; }
  /// It is false if the node leaves it out.
  [[nodiscard]] Value in(size_t slot = 0) { return {*this, node_.has_input(slot) ? node_.inputs[slot] : ""}; }
  [[nodiscard]] Values inputs();
  [[nodiscard]] const Fact& result(size_t slot = 0) const { return draft_.scope().fact(outputs_.at(slot)); }

  /// The node's attribute, or else the default in its schema. Null if there is neither.
  [[nodiscard]] const Attribute* attribute(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name, int64_t otherwise = 0) const;
  [[nodiscard]] double real(std::string_view name, double otherwise = 0) const;
  [[nodiscard]] std::string text(std::string_view name) const;
  [[nodiscard]] Dims integers(std::string_view name, const Dims& otherwise = {}) const;

  Value constant(const Tensor& tensor);
  Value scalar(Element type, double number) { return constant(tensor_of(type, {}, {number})); }
  Value list(const Dims& numbers) { return constant(tensor_of({std::ssize(numbers)}, numbers)); }
  Values add(std::string op, const Values& inputs, Attributes attributes, size_t outputs = 1, std::string domain = "");
  /// The node's own operator and attributes, on other inputs.
  Values again(const Values& inputs);
  /// The body of a function, in the place of the node.
  Values expand(const Function& function);

  /// The model's node that makes a tensor, which must be of this operator.
  [[nodiscard]] const Node& maker(const Value& value, std::string_view op) const;
  /// Null unless one node of the model alone reads it.
  [[nodiscard]] const Node* only_reader(const std::string& tensor) const;
  /// The results stand for the outputs of this later node, and not for the site's own.
  void replace_instead(const Node& later);
  /// The id of that node; 0 if there is none.
  [[nodiscard]] size_t replaced_instead() const { return later_; }

  /// The nodes, which give these results under the names and in the types of the outputs.
  Nodes finish(const Values& results);

 private:
  Node node_;
  Draft& draft_;
  Strings outputs_;
  size_t later_ = 0;
  Nodes nodes_;
  std::map<std::string, std::string> constants_;
};

}  // namespace whereran::rewrite
