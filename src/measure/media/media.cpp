#include "measure/media/media.hpp"

#include "measure/media/audio.hpp"
#include "measure/media/pictures.hpp"
#include "os/file.hpp"

namespace whereran::measure::inline media {

bool is_media(const model::Tensor& tensor, const CompareRequest& request) {
  return request.media == Media::Picture ? is_picture(tensor) : request.media == Media::Audio && is_audio(tensor);
}

void add_media(const model::Tensor& actual, const model::Tensor& reference, const CompareRequest& request, size_t index,
               OutputMetrics& metrics) {
  constexpr int kUsualSampleRate = 22050;
  const auto write = [&](std::string_view ending, const std::string& bytes) {
    os::make_folders(request.media_folder);
    os::write_atomically(metrics.files.emplace_back(fmt("{}/output_{}{}", request.media_folder, index, ending)), bytes);
  };
  if (const auto pictures = request.media == Media::Picture ? compare_pictures(actual, reference) : std::nullopt) {
    metrics.picture = pictures->metrics;
    write(".png", encode_png(pictures->actual));
    write(".reference.png", encode_png(pictures->reference));
    write(".difference.png", encode_png(difference_picture(*pictures)));
  }
  if (const auto clips = request.media == Media::Audio ? compare_audio(actual, reference) : std::nullopt) {
    metrics.audio = clips->metrics;
    metrics.audio->sample_rate = request.sample_rate.value_or(kUsualSampleRate);
    metrics.audio->sample_rate_is_assumed = !request.sample_rate;
    write(".wav", encode_wav(clips->actual, metrics.audio->sample_rate));
    write(".reference.wav", encode_wav(clips->reference, metrics.audio->sample_rate));
  }
}

}  // namespace whereran::measure::inline media
