#pragma once

#include "rewrite/site.hpp"

namespace whereran::rewrite::inline catalogue {

enum class Fidelity : uint8_t {
  /// It changes the results only by rounding.
  Exact,
  Inexact,
  /// As Inexact, and it is chosen before an exact one, because it saves much work.
  InexactAndCheaper
};

/// One way to compute an operator with others.
struct Rule {
  /// As reports give it.
  std::string_view name;
  /// With spaces between them. One of another domain is "com.microsoft:QGemm". "*" stands for every operator.
  std::string_view ops;
  /// Returns one value for each output, of any float type. Its guards are calls of `require`.
  Values (*replace)(Site& s);
  Fidelity fidelity = Fidelity::Exact;
  /// For one that is not exact: what it changes.
  std::string_view change;

  [[nodiscard]] bool is_exact() const { return fidelity == Fidelity::Exact; }
};

using Rules = std::vector<Rule>;

/// In the order in which they are tried.
const Rules& all_rules();
std::vector<const Rule*> rules_for(const Node& node);

/// One for each source file.
Rules arithmetic_rules();
Rules attention_rules();
Rules fourier_rules();
Rules layout_rules();
Rules normalisation_rules();
Rules pooling_rules();
Rules quantized_rules();
Rules recurrent_rules();
Rules selection_rules();
Rules transcendental_rules();
Rules type_rules();

}  // namespace whereran::rewrite::inline catalogue
