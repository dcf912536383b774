#pragma once

#include "evidence/comparison.hpp"
#include "model/tensor.hpp"

namespace whereran::measure::inline media {

/// Full scale is 1. What is not finite is 0.
using Clip = std::vector<double>;

struct AudioPair {
  /// All but the sample rate.
  AudioMetrics metrics;
  Clip actual;
  Clip reference;
};

/// Whether it holds up to 64 clips, along its longest axis, of at least 256 floats or int16 values.
bool is_audio(const model::Tensor& tensor);

/// The worst pair among the clips. Nothing unless the two are audio, with the same number of clips.
std::optional<AudioPair> compare_audio(const model::Tensor& actual, const model::Tensor& reference, int sample_rate);

/// The largest of its audible differences, each as a share of its limit. 0 if it is too short to have them.
double share_of_limits(const AudioMetrics& audio, int sample_rate);

/// 16 bits, one channel.
std::string encode_wav(const Clip& clip, int sample_rate);

}  // namespace whereran::measure::inline media
