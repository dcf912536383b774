#include <numeric>

#include "rewrite/site.hpp"

namespace whereran::rewrite {
namespace {

Value as_value(const Operand& operand, const Operand& other) {
  return operand.value ? operand.value : other.value.like(operand.number);
}

Value binary(const char* op, const Operand& a, const Operand& b) {
  const Value first = as_value(a, b);
  return first.then(op, {as_value(b, a)});
}

}  // namespace

Site& Value::site() const {
  require(site_ != nullptr && !name_.empty());
  return *site_;
}

const Fact& Value::fact() const { return site().draft().scope().fact(name_); }

int64_t Value::rank() const {
  require(fact().dims.has_value());
  return std::ssize(*fact().dims);
}

int64_t Value::axis(int64_t axis) const {
  require(axis >= -rank() && axis < rank());
  return axis < 0 ? axis + rank() : axis;
}

int64_t Value::dim(int64_t axis) const { return fact().dims ? fact().dims->at(this->axis(axis)) : -1; }

int64_t Value::fixed_dim(int64_t axis) const {
  require(dim(axis) >= 0);
  return dim(axis);
}

Dims Value::integers() const {
  require(fact().integers().has_value());
  return *fact().integers();
}

double Value::number() const {
  require(fact().value && fact().value->size() == 1);
  return fact().value->get(0);
}

Value Value::then(std::string op, Values others, Attributes attributes) const {
  others.insert(others.begin(), *this);
  return site().add(std::move(op), others, std::move(attributes))[0];
}

Value Value::cast(Element type) const {
  require(type != Element::Unknown && this->type() != Element::Unknown);
  if (type == this->type()) return *this;
  const bool is_plain = is_floating(type) || (type != Element::Bool && fact().whole && element_bits(this->type()) < 64);
  if (fact().value && fact().value->size() == 1 && model::is_numeric(type) && is_plain)
    return site().constant(model::converted(*fact().value, type));
  return then("Cast", {}, {{"to", static_cast<int>(type)}});
}

Value Value::wide() const {
  require(is_floating(type()));
  return element_bits(type()) == 16 ? cast(Element::Float32) : *this;
}

Value Value::like(double number) const {
  require(model::is_numeric(type()));
  return site().scalar(type(), number);
}

Value Value::whole(Range range) const {
  Fact known = fact();
  known.whole = range;
  site().draft().fact_of_new(name_) = known;
  return *this;
}

Value Value::shape() const {
  return fact().dims && element_count(*fact().dims) ? site().list(*fact().dims) : then("Shape");
}

Value Value::length(int64_t axis) const {
  if (dim(axis) >= 0) return site().list({dim(axis)});
  return shape().then("Gather", {site().list({fact().dims ? this->axis(axis) : axis})});
}

Value Value::lengths(int64_t first, int64_t end) const {
  require(0 <= first && first <= end && end <= rank());
  const Dims part(fact().dims->begin() + first, fact().dims->begin() + end);
  return element_count(part) && !has(part, -1) ? site().list(part)
                                               : shape().then("Gather", {site().list(axes_between(first, end))});
}

Value Value::size_from(int64_t axis) const {
  const Value part = lengths(axis, rank());
  const auto known = part.fact().integers();
  return known ? site().list({static_cast<int64_t>(element_count(*known).value_or(0))}) : part.then("ReduceProd");
}

Value Value::reshape(const Values& lists) const { return then("Reshape", {concat(lists, 0)}); }
Value Value::reshape(const Dims& dims) const { return then("Reshape", {site().list(dims)}); }
Value Value::unsqueeze(const Dims& axes) const { return axes.empty() ? *this : then("Unsqueeze", {site().list(axes)}); }
Value Value::squeeze(const Dims& axes) const { return axes.empty() ? *this : then("Squeeze", {site().list(axes)}); }

Value Value::transpose(Dims order) const {
  return std::ranges::is_sorted(order) ? *this : then("Transpose", {}, {{"perm", std::move(order)}});
}

Value Value::slice(int64_t axis, int64_t first, int64_t end, int64_t step) const {
  Values bounds{site().list({first}), site().list({end}), site().list({axis})};
  if (step != 1) bounds.push_back(site().list({step}));
  return then("Slice", bounds);
}

Value Value::reduce(std::string op, const Dims& axes) const { return then(std::move(op), {site().list(axes)}); }

Value Value::along(const Value& other, int64_t axis) const {
  Dims dims(axis < 0 ? -axis : other.rank() - other.axis(axis), 1);
  dims[0] = -1;
  return reshape(dims);
}

Value Value::count_up() const {
  return like(0).then("Range", {reshape(Dims{}), like(1)}).whole({0, fact().whole.value_or(Range{0, INT32_MAX}).most});
}

Value operator+(const Operand& a, const Operand& b) { return binary("Add", a, b); }
Value operator-(const Operand& a, const Operand& b) { return binary("Sub", a, b); }
Value operator*(const Operand& a, const Operand& b) { return binary("Mul", a, b); }
Value operator/(const Operand& a, const Operand& b) { return binary("Div", a, b); }
Value operator<(const Operand& a, const Operand& b) { return binary("Less", a, b); }
Value operator>(const Operand& a, const Operand& b) { return binary("Greater", a, b); }
Value equal(const Operand& a, const Operand& b) { return binary("Equal", a, b); }

Value where(const Value& condition, const Operand& yes, const Operand& no) {
  return condition.then("Where", {as_value(yes, no), as_value(no, yes)});
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty());
  if (parts.size() == 1) return parts[0];
  const auto is_known_list = [](const Value& part) {
    return part.type() == Element::Int64 && part.fact().value && part.rank() == 1;
  };
  if (!std::ranges::all_of(parts, is_known_list)) return parts[0].site().add("Concat", parts, {{"axis", axis}})[0];
  Dims all;
  for (const Value& part : parts) std::ranges::copy(part.integers(), back_inserter(all));
  return parts[0].site().list(all);
}

Dims axes_between(int64_t first, int64_t end) {
  Dims axes(std::max<int64_t>(0, end - first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace whereran::rewrite
