#pragma once

#include <array>
#include <variant>

#include "catalog/element_types.hpp"
#include "util/text.hpp"

namespace whereran::inline evidence {

/// Why a node is on the CPU.
enum class Reason : uint8_t { Unknown, NoKernel, Opset, Dtype, Attribute, Shape, Downstream, ProviderInactive };
constexpr auto names_of(Reason /*tag*/) {
  return std::array{"unknown", "no-kernel", "opset", "dtype", "attribute", "shape", "downstream", "provider-inactive"};
}

struct AtOpset {
  int64_t opset = 0;
};
struct WithType {
  Element from = Element::Unknown;
  Element to = Element::Unknown;
};
struct WithResultType {
  Element type = Element::Float32;
};
struct WithAttribute {
  std::string name;
  int64_t value = 0;
};
struct WithoutAttributes {
  Strings names;
};
struct WithoutInput {
  std::string name;
};
struct WithOutputs {
  int64_t count = 1;
};
/// Of the provider. An empty value leaves the option out.
struct WithOption {
  std::string key;
  std::string value;
};
/// Format 1 stored only the words.
struct Described {
  std::string text;
};

using Edit = std::variant<AtOpset, WithType, WithResultType, WithAttribute, WithoutAttributes, WithoutInput,
                          WithOutputs, WithOption, Described>;

/// What has to differ for a provider to take a node.
struct ProbeChange {
  /// Opset, Dtype or Attribute.
  Reason reason = Reason::Unknown;
  std::vector<Edit> edits;

  /// Its first edit, if that is of this kind.
  template <typename Kind>
  [[nodiscard]] const Kind* as() const {
    return edits.empty() ? nullptr : std::get_if<Kind>(edits.data());
  }
  /// "at opset 21", "with float32 in place of int64", "without clip"
  [[nodiscard]] std::string text() const;
};

}  // namespace whereran::inline evidence
