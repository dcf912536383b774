#pragma once

#include <optional>
#include <vector>

#include "evidence/request.hpp"
#include "model/lineage.hpp"
#include "model/tensor.hpp"

/// How closely each output must agree with its reference, by what feeds it and by what it is for.
namespace whereran::measure::inline outputs {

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
  model::Arithmetic arithmetic = model::Arithmetic::Float32;
  /// The part of that which the reference's own graph does not show: the provider's, or a coarser export's.
  model::Arithmetic imposed = model::Arithmetic::Float32;
  Purpose purpose = Purpose::Amounts;
  /// No value counts as smaller than this.
  double least_size = 0;
  model::Lineage lineage;
};

class Criteria {
 public:
  /// The graphs must outlive this. `final_graph`, ORT's own, may be null: it shows what is inside a model's functions.
  Criteria(const model::Graph& graph, const model::Graph* final_graph, const std::vector<ProviderChoice>& providers,
           const Options& variables, std::optional<double> tolerance);

  /// For an output or an inner tensor of the model, whose name and type `tensor` has. If the reference is another
  /// export, `other_export` is what feeds the tensor there.
  [[nodiscard]] Criterion of(const model::Tensor& tensor,
                             const std::optional<model::Lineage>& other_export = std::nullopt) const;
  [[nodiscard]] const std::vector<model::Lineage>& lineage() const { return lineage_; }

 private:
  const model::Graph& graph_;
  const model::Graph* final_graph_;
  std::vector<model::Lineage> lineage_;
  std::vector<model::Lineage> final_lineage_;
  model::Arithmetic of_providers_;
  std::optional<double> given_;
};

/// "float32", "TF32", "float16", "bfloat16", "quantized"
std::string_view arithmetic_name(model::Arithmetic arithmetic);
double default_tolerance(model::Arithmetic arithmetic);
/// The largest relative error that one node is taken to make.
double rounding_error(model::Arithmetic arithmetic);

}  // namespace whereran::measure::inline outputs
