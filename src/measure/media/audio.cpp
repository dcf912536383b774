#include "measure/media/audio.hpp"

#include <cmath>

#include "measure/media/hearing.hpp"
#include "measure/media/spectra.hpp"

namespace whereran::measure::inline media {
namespace {

constexpr size_t kWindow = 1024;
constexpr size_t kHop = 256;
constexpr double kFullScale = 32768;
constexpr double kLoudest = (kFullScale - 1) / kFullScale;

std::vector<Clip> clips_of(const model::Tensor& tensor) {
  if (!is_audio(tensor)) return {};
  const auto axis = std::ranges::max_element(tensor.dims);
  const auto length = static_cast<size_t>(*axis);
  const size_t size = tensor.size();
  const size_t inner = element_count({axis + 1, tensor.dims.end()}).value_or(1);
  std::vector<Clip> clips(size / length);
  for (size_t i = 0; i < size; ++i) {
    const double value = tensor.get(i) / (tensor.type == Element::Int16 ? kFullScale : 1);
    clips[(i / inner / length * inner) + (i % inner)].push_back(std::isfinite(value) ? value : 0);
  }
  return clips;
}

/// In decibels, with a floor at 1e-10.
std::vector<double> level_spectrum(std::span<const double> frame) {
  std::vector<double> levels = power_spectrum(frame);
  for (double& level : levels) level = 10 * std::log10(std::max(level, 1e-10));
  return levels;
}

/// The mean over the frames of the root mean square over the frequencies.
std::optional<double> log_spectral_distance(const Clip& a, const Clip& b) {
  double total = 0;
  double frames = 0;
  for (size_t start = 0; start + kWindow <= std::min(a.size(), b.size()); start += kHop, ++frames) {
    const auto one = level_spectrum(std::span(a).subspan(start, kWindow));
    const auto other = level_spectrum(std::span(b).subspan(start, kWindow));
    double squares = 0;
    for (size_t i = 0; i < one.size(); ++i) squares += (one[i] - other[i]) * (one[i] - other[i]);
    total += std::sqrt(squares / static_cast<double>(one.size()));
  }
  return frames > 0 ? std::optional(total / frames) : std::nullopt;
}

double noise_over_signal(const Clip& actual, const Clip& reference) {
  double signal = 0;
  double noise = 0;
  for (size_t i = 0; i < std::min(actual.size(), reference.size()); ++i) {
    signal += reference[i] * reference[i];
    noise += (actual[i] - reference[i]) * (actual[i] - reference[i]);
  }
  return noise > 0 ? noise / signal : 0;
}

uint64_t clipped(const Clip& clip) {
  return static_cast<uint64_t>(std::ranges::count_if(clip, [](double value) { return std::abs(value) >= kLoudest; }));
}

bool is_silent(const Clip& clip) {
  return std::ranges::all_of(clip, [](double value) { return std::abs(value) * kFullScale < 1; });
}

}  // namespace

bool is_audio(const model::Tensor& tensor) {
  constexpr uint64_t kShortest = 256;
  constexpr uint64_t kMostClips = 64;
  if (tensor.dims.empty() || (!model::is_numeric_float(tensor.type) && tensor.type != Element::Int16)) return false;
  const auto length = static_cast<uint64_t>(std::ranges::max(tensor.dims));
  return length >= kShortest && tensor.size() > 0 && tensor.size() / length <= kMostClips;
}

double share_of_limits(const AudioMetrics& audio, int sample_rate) {
  if (!audio.mel_distance_db) return 0;
  const double length_error =
      std::abs(static_cast<double>(audio.samples) - static_cast<double>(audio.reference_samples));
  return std::max(
      {*audio.mel_distance_db / kAudibleLimits.mean, audio.worst_mel_distance_db.value_or(0) / kAudibleLimits.worst,
       audio.click_db.value_or(0) / kAudibleLimits.click, length_error / sample_rate / kMostLengthErrorSeconds});
}

std::optional<AudioPair> compare_audio(const model::Tensor& actual, const model::Tensor& reference, int sample_rate) {
  const std::vector<Clip> got = clips_of(actual);
  const std::vector<Clip> wanted = clips_of(reference);
  if (got.empty() || got.size() != wanted.size()) return std::nullopt;
  std::vector<AudioMetrics> all;
  // One that alone is silent is worse than any other that passes, or than any other that fails.
  std::vector<std::tuple<bool, bool, double, double>> ranks;
  for (size_t i = 0; i < got.size(); ++i) {
    const double noise = noise_over_signal(got[i], wanted[i]);
    const double snr = -10 * std::log10(noise);
    AudioMetrics& metrics =
        all.emplace_back(AudioMetrics{.samples = got[i].size(),
                                      .reference_samples = wanted[i].size(),
                                      .snr_db = std::isfinite(snr) ? std::optional(snr) : std::nullopt,
                                      .clipped = clipped(got[i]),
                                      .reference_clipped = clipped(wanted[i]),
                                      .is_silent = is_silent(got[i]),
                                      .reference_is_silent = is_silent(wanted[i])});
    if (std::min(got[i].size(), wanted[i].size()) >= kShortestHeard) {
      const auto [mean, worst, click] = audible_difference(got[i], wanted[i], sample_rate);
      std::tie(metrics.mel_distance_db, metrics.worst_mel_distance_db, metrics.click_db) = std::tie(mean, worst, click);
    }
    const double share = share_of_limits(metrics, sample_rate);
    ranks.emplace_back(share > 1, metrics.is_silent && !metrics.reference_is_silent, share, noise);
  }
  const auto worst = static_cast<size_t>(std::ranges::max_element(ranks) - ranks.begin());
  all[worst].log_spectral_distance_db = log_spectral_distance(got[worst], wanted[worst]);
  return AudioPair{all[worst], got[worst], wanted[worst]};
}

std::string encode_wav(const Clip& clip, int sample_rate) {
  std::string bytes;
  const auto put = [&](auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof(value)); };
  const auto size = static_cast<uint32_t>(2 * std::min<size_t>(clip.size(), 1U << 30U));
  bytes += "RIFF";
  put(size + 36);
  bytes += "WAVEfmt ";
  put(uint32_t{16});
  put(uint16_t{1});  // PCM
  put(uint16_t{1});  // channels
  put(static_cast<uint32_t>(sample_rate));
  put(static_cast<uint32_t>(2 * sample_rate));  // bytes a second
  put(uint16_t{2});                             // bytes a sample
  put(uint16_t{16});                            // bits a sample
  bytes += "data";
  put(size);
  for (size_t i = 0; i < size / 2; ++i)
    put(static_cast<int16_t>(std::lround(std::clamp(clip[i], -1.0, kLoudest) * kFullScale)));
  return bytes;
}

}  // namespace whereran::measure::inline media
