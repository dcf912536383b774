#include "evidence/change.hpp"

namespace whereran::inline evidence {
namespace {

struct Words {
  std::string operator()(const AtOpset& edit) const { return fmt("at opset {}", edit.opset); }
  std::string operator()(const WithType& edit) const {
    return fmt("with {} in place of {}", element_name(edit.to), element_name(edit.from));
  }
  std::string operator()(const WithResultType& edit) const { return fmt("with a {} result", element_name(edit.type)); }
  std::string operator()(const WithAttribute& edit) const { return fmt("with {}={}", edit.name, edit.value); }
  std::string operator()(const WithoutAttributes& edit) const { return "without " + join(edit.names, " and "); }
  std::string operator()(const WithoutInput& edit) const { return "without its optional input " + edit.name; }
  std::string operator()(const WithOutputs& /*edit*/) const { return "with its first output alone"; }
  std::string operator()(const Described& edit) const { return edit.text; }
  std::string operator()(const WithOption& edit) const {
    return fmt("with the provider option {}{}", edit.key, edit.value.empty() ? " left out" : "=" + edit.value);
  }
};

}  // namespace

std::string ProbeChange::text() const {
  Strings parts;
  for (const Edit& edit : edits) parts.push_back(std::visit(Words(), edit));
  return join(parts);
}

}  // namespace whereran::inline evidence
