#include "rewrite/schemas.hpp"

#include <utility>

#include "model/editable/reading.hpp"
#include "model/onnx/wire.hpp"
#include "os/embed.hpp"

WHERERAN_EMBED(whereran_schemas, WHERERAN_SCHEMAS)

namespace whereran::rewrite {
namespace {

// The fields that scripts/write_schemas.py writes. The first of each message is a name.
constexpr uint32_t kName = 1, kSince = 2, kDeprecated = 3, kInput = 4, kOutput = 5, kAttribute = 6, kBody = 7,
                   kFunction = 8;
constexpr uint32_t kUse = 2, kTypes = 3;
constexpr uint32_t kRequired = 2, kUsual = 3;

Parameter read_parameter(std::string_view bytes) {
  Parameter parameter;
  for (model::wire::Reader reader(bytes); const auto field = reader.next();) {
    if (field->number == kName) parameter.variable = field->bytes;
    if (field->number == kUse) parameter.use = static_cast<Parameter::Use>(field->value);
    if (field->number == kTypes) parameter.types = field->value;
  }
  return parameter;
}

Schema::Setting read_setting(std::string_view bytes) {
  Schema::Setting setting;
  for (model::wire::Reader reader(bytes); const auto field = reader.next();) {
    if (field->number == kName) setting.name = field->bytes;
    if (field->number == kRequired) setting.is_required = field->value != 0;
    if (field->number == kUsual) setting.usual = model::editable::parse_attribute(field->bytes);
  }
  return setting;
}

Schema read_schema(std::string_view bytes) {
  Schema schema;
  for (model::wire::Reader reader(bytes); const auto field = reader.next();) {
    if (field->number == kName) schema.op = field->bytes;
    if (field->number == kSince) schema.since = static_cast<int64_t>(field->value);
    if (field->number == kDeprecated) schema.is_deprecated = field->value != 0;
    if (field->number == kInput) schema.inputs.push_back(read_parameter(field->bytes));
    if (field->number == kOutput) schema.outputs.push_back(read_parameter(field->bytes));
    if (field->number == kAttribute) schema.attributes.push_back(read_setting(field->bytes));
    if (field->number == kFunction) schema.is_function = field->value != 0;
    if (field->number == kBody) schema.body = model::editable::parse_function(field->bytes);
  }
  return schema;
}

/// By operator, and then oldest first.
const std::vector<Schema>& all_schemas() {
  static const std::vector<Schema> schemas = [] {
    std::vector<Schema> read;
    for (model::wire::Reader reader(whereran_schemas()); const auto field = reader.next();)
      read.push_back(read_schema(field->bytes));
    return read;
  }();
  return schemas;
}

const Parameter* parameter_at(const std::vector<Parameter>& parameters, size_t slot) {
  if (slot < parameters.size()) return &parameters[slot];
  return !parameters.empty() && parameters.back().use == Parameter::Use::Repeated ? &parameters.back() : nullptr;
}

}  // namespace

bool Parameter::takes(Element type) const {
  return std::to_underlying(type) < 64 && ((types >> std::to_underlying(type)) & 1U) != 0;
}

const Schema::Setting* Schema::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Setting::name);
  return found == attributes.end() ? nullptr : &*found;
}

const Parameter* Schema::input(size_t slot) const { return parameter_at(inputs, slot); }
const Parameter* Schema::output(size_t slot) const { return parameter_at(outputs, slot); }

const Schema* schema_at(const Node& node, int64_t opset) {
  if (!node.domain.empty()) return nullptr;
  const Schema* found = nullptr;
  for (const Schema& schema : std::ranges::equal_range(all_schemas(), node.op, {}, &Schema::op)) {
    if (schema.since <= opset) found = &schema;
  }
  return found != nullptr && !found->is_deprecated ? found : nullptr;
}

int64_t newest_opset() {
  static const int64_t newest = std::ranges::max_element(all_schemas(), {}, &Schema::since)->since;
  return newest;
}

}  // namespace whereran::rewrite
