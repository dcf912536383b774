#pragma once

#include "evidence/comparison.hpp"
#include "model/tensor.hpp"

namespace whereran::measure::inline media {

/// Row by row, with the channels of a pixel together, from 0 for black to 1 for white.
struct Picture {
  size_t height = 0;
  size_t width = 0;
  size_t channels = 0;
  std::vector<double> values;
};

struct PicturePair {
  PictureMetrics metrics;
  Picture actual;
  Picture reference;
};

/// Whether it has 1, 3 or 4 channels before or after its last two long axes, or no channel axis.
bool is_picture(const model::Tensor& tensor);

/// The worst pair in the batch. Nothing unless the two are pictures of one shape. The range is 0 to 1, -1 to 1 or 0 to
/// 255, as the reference's values suggest.
std::optional<PicturePair> compare_pictures(const model::Tensor& actual, const model::Tensor& reference);

constexpr double kLeastSimilarity = 0.95;
constexpr double kMostMeanPatchError = 0.02;
constexpr double kMostPatchError = 0.1;

/// The largest of its visible differences, each as a share of its limit. 0 if it is too small to have them.
double share_of_limits(const PictureMetrics& picture);

/// Each pixel's largest error, scaled so that the largest of all is white.
Picture difference_picture(const PicturePair& pair);

std::string encode_png(const Picture& picture);

}  // namespace whereran::measure::inline media
