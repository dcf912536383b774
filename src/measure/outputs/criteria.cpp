#include "measure/outputs/criteria.hpp"

namespace whereran::measure::inline outputs {
namespace {

struct ArithmeticRow {
  std::string_view name;
  double tolerance;
  /// A kernel rounds many times, so this is several times the format's own step.
  double rounding_error;
};

constexpr std::array<ArithmeticRow, 5> kArithmetics{{{"float32", 1e-3, 0x1p-19},
                                                     {"TF32", 1e-2, 0x1p-9},
                                                     {"float16", 2e-2, 0x1p-9},
                                                     {"bfloat16", 1e-1, 0x1p-6},
                                                     {"quantized", 5e-2, 0x1p-6}}};

/// A sigmoid is read beside a threshold, and kernels differ in how they give its values near 0.
constexpr double kLeastProbability = 0.04;

bool is_on(const Options& options, std::string_view key) {
  return is_one_of(lower(option_value(options, key)), {"1", "true"});
}

bool is_off(const Options& options, const char* key) { return options.contains(key) && !is_on(options, key); }

model::Arithmetic arithmetic_of_provider(const ProviderChoice& provider, const Options& variables) {
  const Provider::Precision& precision = provider.descriptor().precision;
  const auto uses = [&](const char* type, const char* variable) {
    return !precision.option_prefix.empty() &&
           (is_on(provider.options, fmt("{}{}_enable", precision.option_prefix, type)) ||
            is_on(variables, fmt("{}{}_ENABLE", precision.variable_prefix, variable)));
  };
  if (uses("int8", "INT8") || uses("fp8", "FP8")) return model::Arithmetic::Int8;
  if (uses("bf16", "BF16")) return model::Arithmetic::BFloat16;
  const bool is_exact =
      has(split(precision.exact_values, ' '), lower(option_value(provider.options, precision.exact_option)));
  const Floats floats = is_exact ? Floats::Float32 : precision.usual;
  if (floats == Floats::Float16 || uses("fp16", "FP16")) return model::Arithmetic::Float16;
  return floats == Floats::Tf32 && !is_off(variables, "NVIDIA_TF32_OVERRIDE") ? model::Arithmetic::Tf32
                                                                              : model::Arithmetic::Float32;
}

/// A small integer is an amount if it is a rounded float, as a pixel or a sample of sound is.
bool is_rounded_amount(const model::Graph& graph, const std::vector<model::Lineage>& lineage,
                       const model::Value& value) {
  for (size_t at = value.producer; at != model::kOmitted;) {
    const model::Node& node = graph.nodes[at];
    const model::Value* input = graph.input_of(node, 0);
    if (op::is_quantized(node.op)) return true;
    if (input == nullptr || !(op::moves_data(node.op) || is_one_of(node.op, {"Round", "Floor", "Clip"}))) break;
    if (lineage[node.inputs[0]].is_real) return true;
    at = input->producer < at ? input->producer : model::kOmitted;
  }
  return false;
}

}  // namespace

Criteria::Criteria(const model::Graph& graph, const model::Graph* final_graph,
                   const std::vector<ProviderChoice>& providers, const Options& variables,
                   std::optional<double> tolerance)
    : graph_(graph),
      final_graph_(final_graph),
      lineage_(model::trace_lineage(graph)),
      final_lineage_(final_graph != nullptr ? model::trace_lineage(*final_graph) : std::vector<model::Lineage>{}),
      of_providers_(model::Arithmetic::Float32),
      given_(tolerance) {
  for (const ProviderChoice& provider : providers)
    of_providers_ = std::max(of_providers_, arithmetic_of_provider(provider, variables));
}

Criterion Criteria::of(const model::Tensor& tensor, const std::optional<model::Lineage>& other_export) const {
  // An .ort model shows nothing but its final graph, and with a compiling provider not even that.
  const bool is_own = graph_.value_by_name.contains(tensor.name);
  const bool is_final = final_graph_ != nullptr && final_graph_->value_by_name.contains(tensor.name);
  Criterion criterion{.is_given = given_.has_value(), .lineage = {.follows_real = true, .has_products = true}};
  model::Lineage& lineage = criterion.lineage;
  const model::Node* last = nullptr;
  bool is_amount = model::is_numeric_float(tensor.type);
  if (is_own || is_final) {
    const model::Graph& graph = is_own ? graph_ : *final_graph_;
    const std::vector<model::Lineage>& all = is_own ? lineage_ : final_lineage_;
    const size_t index = graph.value_by_name.at(tensor.name);
    lineage = all[index];
    last = model::last_computation(graph, graph.values[index]);
    is_amount |= model::is_numeric(tensor.type) && tensor.type != Element::Bool && element_bits(tensor.type) <= 16 &&
                 is_rounded_amount(graph, all, graph.values[index]);
  }
  if (is_final) {
    const model::Lineage& inlined = final_lineage_[final_graph_->value_by_name.at(tensor.name)];
    lineage.has_products |= inlined.has_products;
    lineage.stored = std::max(lineage.stored, inlined.stored);
    // ORT may itself turn a product of quantized weights into one that rounds to 8 bits, which the CPU does too.
    lineage.computed = std::max(lineage.computed, inlined.computed);
  }
  if (of_providers_ != model::Arithmetic::Tf32 || lineage.has_products) criterion.imposed = of_providers_;
  criterion.arithmetic = std::max(criterion.imposed, lineage.computed);
  if (other_export) {
    criterion.arithmetic = std::max(criterion.arithmetic, lineage.stored);
    // A reference that is as coarse shows by itself how far its quantizers move the output.
    if (lineage.stored > other_export->stored) criterion.imposed = std::max(criterion.imposed, lineage.stored);
    lineage.follows_real |= other_export->follows_real;
  }
  criterion.tolerance = given_.value_or(default_tolerance(criterion.arithmetic));

  const std::string_view op = last != nullptr ? std::string_view(last->op) : "";
  if (op.ends_with("Sigmoid") && is_floating(tensor.type)) criterion.least_size = kLeastProbability;
  if (op.ends_with("Softmax") || lower(tensor.name).contains("logit")) criterion.purpose = Purpose::Scores;
  if (!is_amount) criterion.purpose = Purpose::Labels;
  return criterion;
}

std::string_view arithmetic_name(model::Arithmetic arithmetic) {
  return kArithmetics.at(std::to_underlying(arithmetic)).name;
}

double default_tolerance(model::Arithmetic arithmetic) {
  return kArithmetics.at(std::to_underlying(arithmetic)).tolerance;
}

double rounding_error(model::Arithmetic arithmetic) {
  return kArithmetics.at(std::to_underlying(arithmetic)).rounding_error;
}

}  // namespace whereran::measure::inline outputs
