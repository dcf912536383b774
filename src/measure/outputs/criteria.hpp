#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evidence/request.hpp"
#include "model/lineage.hpp"
#include "model/tensor.hpp"

/// How closely each output must agree with its reference, by what feeds it and by what it is for.
namespace whereran {

enum class Purpose : uint8_t {
  Amounts,
  /// Amounts of which the largest along the last axis is the answer.
  Scores,
  /// Indices, classes, truths and text, which are right or wrong.
  Labels
};

struct Criterion {
  double tolerance = 0;
  /// The user set the tolerance, so no measurement widens it.
  bool is_given = false;
  /// The coarsest arithmetic that feeds the output.
  Arithmetic arithmetic = Arithmetic::Float32;
  /// The part of that which the reference's own graph does not show: the provider's, or a coarser export's.
  Arithmetic imposed = Arithmetic::Float32;
  Purpose purpose = Purpose::Amounts;
  /// No value counts as smaller than this.
  double least_size = 0;
  Lineage lineage;
};

class Criteria {
 public:
  /// The graphs must outlive this. `final_graph`, ORT's own, may be null: it shows what is inside a model's functions.
  Criteria(const Graph& graph, const Graph* final_graph, const std::vector<ProviderChoice>& providers,
           const Options& variables, std::optional<double> tolerance);

  /// For an output or an inner tensor of the model, whose name and type `tensor` has. If the reference is another
  /// export, `other_export` is what feeds the tensor there.
  [[nodiscard]] Criterion of(const Tensor& tensor, const std::optional<Lineage>& other_export = std::nullopt) const;
  [[nodiscard]] const std::vector<Lineage>& lineage() const { return lineage_; }

 private:
  const Graph& graph_;
  const Graph* final_graph_;
  std::vector<Lineage> lineage_;
  std::vector<Lineage> final_lineage_;
  Arithmetic of_providers_;
  std::optional<double> given_;
};

/// "float32", "TF32", "float16", "bfloat16", "quantized"
std::string_view arithmetic_name(Arithmetic arithmetic);
double default_tolerance(Arithmetic arithmetic);
/// The largest relative error that one node is taken to make.
double rounding_error(Arithmetic arithmetic);

}  // namespace whereran
