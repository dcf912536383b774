#include "measure/media/media.hpp"

#include <filesystem>

#include "measure/media/audio.hpp"
#include "measure/media/hearing.hpp"
#include "measure/media/pictures.hpp"
#include "measure/outputs/outputs.hpp"
#include "os/file.hpp"

namespace whereran::measure::inline media {
namespace {

constexpr int kUsualSampleRate = 22050;

/// In a folder of models, most outputs are neither, whatever their shapes allow.
bool is_plainly_media(const model::Tensor& tensor, Media media) {
  constexpr int64_t kShortestSound = 8000;
  if (media == Media::Picture) return tensor.dims.size() == 4 && (tensor.dims[1] == 3 || tensor.dims[3] == 3);
  return std::ranges::max(tensor.dims) >= kShortestSound &&
         std::cmp_equal(std::ranges::max(tensor.dims), tensor.size());
}

std::string sound_text(const AudioMetrics& audio, int sample_rate) {
  const auto seconds = [&](uint64_t samples) { return static_cast<double>(samples) / sample_rate; };
  const double error = std::abs(seconds(audio.samples) - seconds(audio.reference_samples));
  return fmt(
      "mel distance {:.2f} dB (limit {:g}), {:.1f} dB in the worst 0.1 s (limit {:g}), clicks and gaps {:.1f} dB "
      "(limit {:g}){}",
      audio.mel_distance_db.value(), kAudibleLimits.mean, audio.worst_mel_distance_db.value(), kAudibleLimits.worst,
      audio.click_db.value(), kAudibleLimits.click,
      error == 0 ? "" : fmt(", length off by {:.0f} ms (limit {:g})", 1000 * error, 1000 * kMostLengthErrorSeconds));
}

std::string look_text(const PictureMetrics& picture) {
  return fmt(
      "SSIM {:.4f} (at least {:g}), brightness off by {:.1f}% (limit {:g}), worst patch off by {:.1f}% (limit {:g})",
      picture.ssim.value(), kLeastSimilarity, 100 * picture.mean_patch_error.value(), 100 * kMostMeanPatchError,
      100 * picture.worst_patch_error.value(), 100 * kMostPatchError);
}

}  // namespace

void judge_as_perceived(const model::Tensor& actual, const model::Tensor& reference, const CompareRequest& request,
                        OutputDifference& difference) {
  if (difference.doubt != Doubt::None || has_non_finite(actual) || has_non_finite(reference) ||
      (request.media_is_optional && !is_plainly_media(reference, request.media)))
    return;
  const int rate = request.sample_rate.value_or(kUsualSampleRate);
  if (request.media == Media::Audio) {
    const auto clips = compare_audio(actual, reference, rate);
    if (!clips || !clips->metrics.mel_distance_db) return;
    difference.perceived = sound_text(clips->metrics, rate);
    difference.is_perceptibly_wrong = share_of_limits(clips->metrics, rate) > 1;
  } else if (const auto pictures = compare_pictures(actual, reference); pictures && pictures->metrics.ssim) {
    difference.perceived = look_text(pictures->metrics);
    difference.is_perceptibly_wrong = share_of_limits(pictures->metrics) > 1;
  }
}

bool is_media(const model::Tensor& tensor, const CompareRequest& request) {
  return request.media == Media::Picture ? is_picture(tensor) : request.media == Media::Audio && is_audio(tensor);
}

void add_media(const model::Tensor& actual, const model::Tensor& reference, const CompareRequest& request, size_t index,
               OutputMetrics& metrics) {
  const int rate = request.sample_rate.value_or(kUsualSampleRate);
  const auto write = [&](std::string_view ending, const std::string& bytes) {
    const bool is_new = !os::exists(request.media_folder);
    os::make_folders(request.media_folder);
    // They may follow from private inputs, and nobody asked for them to be saved.
    if (is_new && request.save_folder.empty())
      std::filesystem::permissions(request.media_folder, std::filesystem::perms::owner_all);
    os::write_atomically(metrics.files.emplace_back(fmt("{}/output_{}{}", request.media_folder, index, ending)), bytes);
  };
  if (const auto pictures = request.media == Media::Picture ? compare_pictures(actual, reference) : std::nullopt) {
    metrics.picture = pictures->metrics;
    write(".png", encode_png(pictures->actual));
    write(".reference.png", encode_png(pictures->reference));
    write(".difference.png", encode_png(difference_picture(*pictures)));
  }
  if (const auto clips = request.media == Media::Audio ? compare_audio(actual, reference, rate) : std::nullopt) {
    metrics.audio = clips->metrics;
    metrics.audio->sample_rate = rate;
    metrics.audio->sample_rate_is_assumed = !request.sample_rate;
    write(".wav", encode_wav(clips->actual, metrics.audio->sample_rate));
    write(".reference.wav", encode_wav(clips->reference, metrics.audio->sample_rate));
  }
}

}  // namespace whereran::measure::inline media
