#include "measure/media/audio.hpp"

#include <cmath>
#include <complex>
#include <numbers>
#include <span>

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

/// In decibels, under a periodic Hann window, with a floor at 1e-10.
std::vector<double> power_spectrum(std::span<const double> frame) {
  using Complex = std::complex<double>;
  static const std::vector<Complex> turns = [] {
    std::vector<Complex> all;
    for (size_t i = 0; i < kWindow; ++i)
      all.push_back(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / kWindow));
    return all;
  }();
  std::vector<Complex> bins(kWindow);
  for (size_t i = 0; i < kWindow; ++i) {
    size_t reversed = 0;
    for (size_t bit = 1; bit < kWindow; bit *= 2) reversed = (2 * reversed) + ((i & bit) != 0 ? 1 : 0);
    bins[reversed] = frame[i] * (1 - turns[i].real()) / 2;
  }
  for (size_t half = 1; half < kWindow; half *= 2) {
    for (size_t i = 0; i < kWindow; ++i) {
      if ((i & half) != 0) continue;
      const Complex odd = bins[i + half] * turns[i % half * (kWindow / half / 2)];
      bins[i + half] = bins[i] - odd;
      bins[i] += odd;
    }
  }
  std::vector<double> powers;
  for (size_t i = 0; i <= kWindow / 2; ++i) powers.push_back(10 * std::log10(std::max(std::norm(bins[i]), 1e-10)));
  return powers;
}

/// The mean over the frames of the root mean square over the frequencies.
std::optional<double> log_spectral_distance(const Clip& a, const Clip& b) {
  double total = 0;
  double frames = 0;
  for (size_t start = 0; start + kWindow <= std::min(a.size(), b.size()); start += kHop, ++frames) {
    const auto one = power_spectrum(std::span(a).subspan(start, kWindow));
    const auto other = power_spectrum(std::span(b).subspan(start, kWindow));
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

std::optional<AudioPair> compare_audio(const model::Tensor& actual, const model::Tensor& reference) {
  const std::vector<Clip> got = clips_of(actual);
  const std::vector<Clip> wanted = clips_of(reference);
  if (got.empty() || got.size() != wanted.size()) return std::nullopt;
  // One that alone is silent is worse than any other.
  std::vector<std::pair<bool, double>> noises;
  for (size_t i = 0; i < got.size(); ++i)
    noises.emplace_back(is_silent(got[i]) && !is_silent(wanted[i]), noise_over_signal(got[i], wanted[i]));
  const auto worst = static_cast<size_t>(std::ranges::max_element(noises) - noises.begin());
  const double snr = -10 * std::log10(noises[worst].second);
  return AudioPair{{.samples = got[worst].size(),
                    .reference_samples = wanted[worst].size(),
                    .snr_db = std::isfinite(snr) ? std::optional(snr) : std::nullopt,
                    .log_spectral_distance_db = log_spectral_distance(got[worst], wanted[worst]),
                    .clipped = clipped(got[worst]),
                    .reference_clipped = clipped(wanted[worst]),
                    .is_silent = is_silent(got[worst]),
                    .reference_is_silent = is_silent(wanted[worst])},
                   got[worst],
                   wanted[worst]};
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
