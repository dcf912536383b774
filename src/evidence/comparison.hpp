#pragma once

#include "evidence/request.hpp"

/// A model's outputs beside a reference.
namespace whereran {

/// Of the image in the batch that has the lowest PSNR, with values clipped to the range.
struct ImageMetrics {
  int64_t height = 0;
  int64_t width = 0;
  /// The values that stand for black and white.
  double black = 0;
  double white = 1;
  /// Nothing if the two are equal.
  std::optional<double> psnr_db;
  /// Nothing if a side is under 7 pixels.
  std::optional<double> ssim;
  bool is_black = false;
  bool reference_is_black = false;
};

/// Of the clip in the batch that has the lowest SNR, over the length that both have.
struct AudioMetrics {
  uint64_t samples = 0;
  uint64_t reference_samples = 0;
  int sample_rate = 0;
  bool sample_rate_is_assumed = false;
  /// Nothing if the two are equal, or the reference is silent.
  std::optional<double> snr_db;
  /// Nothing if it is shorter than one window.
  std::optional<double> log_spectral_distance_db;
  uint64_t clipped = 0;
  uint64_t reference_clipped = 0;
  bool is_silent = false;
  bool reference_is_silent = false;
};

/// Errors are over the elements that are finite in both, and are missing if there are none or the shapes differ.
struct OutputMetrics {
  std::string name;
  Dims shape;
  Dims reference_shape;
  /// Nothing if the model is random.
  std::optional<bool> matches;
  std::optional<double> max_absolute_error;
  std::optional<double> mean_absolute_error;
  /// The norm of the difference over the norm of the reference.
  std::optional<double> relative_error;
  std::optional<double> cosine;
  /// The same between two runs of the reference, if the model is random.
  std::optional<double> reference_cosine;
  uint64_t nans = 0;
  uint64_t infinities = 0;
  uint64_t reference_nans = 0;
  uint64_t reference_infinities = 0;
  /// Along the last axis: the share of rows with the same largest element, and of the k largest that are the same.
  std::optional<int> top_k;
  std::optional<double> top_1_agreement;
  std::optional<double> top_k_agreement;
  /// Nothing if none would pass.
  std::optional<double> smallest_tolerance;
  std::optional<ImageMetrics> image;
  std::optional<AudioMetrics> audio;
  /// The PNGs or WAVs that were written.
  Strings files;
};

struct OutputDifference {
  std::string name;
  Dims dims;
  Dims reference_dims;
  /// The run returned no tensor of the reference's type.
  bool is_missing = false;
  uint64_t elements = 0;
  /// Elements outside the tolerance; 0 if they are few and near enough to be rounding.
  uint64_t wrong = 0;
  /// Elements that are NaN or infinite where the reference's are not.
  uint64_t not_finite = 0;
  /// The largest error among finite values, as a fraction of the size that the tolerance applies to.
  double largest_error = 0;

  [[nodiscard]] bool matches() const { return wrong == 0 && !is_missing && dims == reference_dims; }
};

/// Random: two CPU runs differ from each other. NoReference: the CPU cannot load or run the model.
enum class Reference : uint8_t { Compared, Random, NoReference };
constexpr auto names_of(Reference /*tag*/) { return std::array{"compared", "random", "no-reference"}; }

struct Comparison {
  Reference reference = Reference::Compared;
  std::string no_reference_message;
  double tolerance = 0;
  /// What set the tolerance: "float32", "TF32", "float16", "quantized". Empty if the user did.
  std::string precision;
  std::vector<OutputDifference> outputs;
  /// Outputs that are not tensors of a type that can be compared, or that the reference lacks.
  Strings skipped;
  /// An operator in the model through which rounding can change the answer outright.
  std::string discontinuous_op;
  std::string first_wrong_node;
  std::string first_wrong_op;
  /// To read tensors out, ORT had to leave nodes unfused; and with those tensors read out, the fault was gone.
  bool changed_fusion = false;
  bool hid_fault = false;
  /// The CPU's outputs differ from the golden ones too.
  bool cpu_differs_too = false;
  /// The rest is only for compare.
  std::vector<OutputMetrics> metrics;
  std::string saved_to;
};

}  // namespace whereran
