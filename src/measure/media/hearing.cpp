#include "measure/media/hearing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "measure/media/spectra.hpp"

namespace whereran::measure::inline media {
namespace {

using Bands = std::vector<double>;
using Frames = std::vector<Bands>;

/// Windows overlap by three quarters. Silence pads both ends, so that the first and last samples count in full.
Frames frames_of(const std::vector<double>& clip, size_t window, const std::function<Bands(const Bands&)>& to_bands) {
  std::vector<double> padded(clip.size() + window);
  std::ranges::copy(clip, padded.begin() + static_cast<ptrdiff_t>(window / 2));
  Frames frames;
  for (size_t start = 0; start + window <= padded.size(); start += window / 4)
    frames.push_back(to_bands(power_spectrum(std::span(padded).subspan(start, window))));
  return frames;
}

/// In decibels, with a floor at this share of the reference's largest power, below which nothing is heard.
void to_levels(Frames& actual, Frames& reference, double share) {
  double floor = 1e-20;
  for (const Bands& bands : reference) floor = std::max(floor, share * std::ranges::max(bands));
  for (Frames* frames : {&actual, &reference}) {
    for (Bands& bands : *frames) {
      for (double& power : bands) power = 10 * std::log10(power + floor);
    }
  }
}

std::span<const Bands> frames_near(const Frames& frames, size_t at, size_t reach) {
  const size_t last = std::min(at + reach, frames.size() - 1);
  const size_t first = std::min(at - std::min(at, reach), last);
  return std::span(frames).subspan(first, last - first + 1);
}

/// For each frame, the RMS difference from the most alike of the other's frames within `lag`.
std::vector<double> frame_distances(const Frames& one, const Frames& other, size_t lag) {
  std::vector<double> distances(one.size(), INFINITY);
  for (size_t at = 0; at < one.size(); ++at) {
    for (const Bands& bands : frames_near(other, at, lag)) {
      double squares = 0;
      for (size_t band = 0; band < bands.size(); ++band) squares += std::pow(one[at][band] - bands[band], 2);
      distances[at] = std::min(distances[at], std::sqrt(squares / static_cast<double>(bands.size())));
    }
  }
  return distances;
}

AudibleDifference mel_difference(const std::vector<double>& actual, const std::vector<double>& reference,
                                 int sample_rate, size_t shift) {
  constexpr size_t kBands = 32;
  constexpr size_t kStep = kShortestHeard / 4;
  const auto mel = [&](size_t bin) {
    return std::log1p(static_cast<double>(bin) * sample_rate / kShortestHeard / 700);
  };
  std::vector<double> places;
  for (size_t bin = 0; bin <= kShortestHeard / 2; ++bin)
    places.push_back(mel(bin) / mel(kShortestHeard / 2) * (kBands + 1));
  const auto to_mel = [&](const Bands& powers) {
    Bands bands(kBands + 3);
    for (size_t bin = 0; bin < powers.size(); ++bin) {
      const auto below = static_cast<size_t>(places[bin]);
      const double share = places[bin] - static_cast<double>(below);
      bands[below] += (1 - share) * powers[bin];
      bands[below + 1] += share * powers[bin];
    }
    return Bands(bands.begin() + 1, bands.begin() + 1 + kBands);
  };
  Frames got = frames_of(actual, kShortestHeard, to_mel);
  Frames wanted = frames_of(reference, kShortestHeard, to_mel);
  to_levels(got, wanted, 1e-6);
  const size_t lag = (shift + kStep - 1) / kStep;
  AudibleDifference difference;
  for (const auto& distances : {frame_distances(got, wanted, lag), frame_distances(wanted, got, lag)}) {
    const auto mean_from = [&](size_t first, size_t count) {
      const auto some = std::span(distances).subspan(first, count);
      return std::accumulate(some.begin(), some.end(), 0.0) / static_cast<double>(count);
    };
    difference.mean = std::max(difference.mean, mean_from(0, distances.size()));
    const size_t tenth = std::clamp<size_t>(static_cast<size_t>(sample_rate) / 10 / kStep, 1, distances.size());
    for (size_t first = 0; first + tenth <= distances.size(); ++first)
      difference.worst = std::max(difference.worst, mean_from(first, tenth));
  }
  return difference;
}

/// A click is brief and has every frequency, so it stands out in any band in which the reference is quiet around it.
double loudest_click(const std::vector<double>& actual, const std::vector<double>& reference, size_t shift) {
  constexpr size_t kBriefWindow = 128;
  constexpr size_t kBinsInABand = 8;
  constexpr size_t kReach = 12;
  const auto to_bands = [](const Bands& powers) {
    Bands bands(kBriefWindow / 2 / kBinsInABand);
    for (size_t bin = 1; bin < powers.size(); ++bin) bands[(bin - 1) / kBinsInABand] += powers[bin];
    return bands;
  };
  Frames got = frames_of(actual, kBriefWindow, to_bands);
  Frames wanted = frames_of(reference, kBriefWindow, to_bands);
  to_levels(got, wanted, 1e-5);
  double loudest = 0;
  for (size_t at = 0; at < got.size(); ++at) {
    const auto around = frames_near(wanted, at, kReach + (shift / (kBriefWindow / 4)));
    for (size_t band = 0; band < got[at].size(); ++band) {
      const auto level = [band](const Bands& bands) { return bands[band]; };
      loudest = std::max(loudest, got[at][band] - level(*std::ranges::max_element(around, {}, level)));
    }
  }
  return loudest;
}

/// How far the level over 20 ms falls below all of the reference's around it.
double deepest_gap(const std::vector<double>& actual, const std::vector<double>& reference, int sample_rate,
                   size_t shift) {
  const size_t step = std::max<size_t>(static_cast<size_t>(sample_rate) / 200, 1);
  const auto levels_of = [&](const std::vector<double>& clip) {
    Frames frames;
    for (size_t start = 0; start < clip.size(); start += step) {
      const auto some = std::span(clip).subspan(start, std::min(4 * step, clip.size() - start));
      frames.push_back({std::inner_product(some.begin(), some.end(), some.begin(), 0.0)});
    }
    return frames;
  };
  Frames got = levels_of(actual);
  Frames wanted = levels_of(reference);
  to_levels(got, wanted, 1e-4);
  double deepest = 0;
  for (size_t at = 0; at < got.size(); ++at)
    deepest = std::max(deepest, std::ranges::min(frames_near(wanted, at, 2 + (shift / step)))[0] - got[at][0]);
  return deepest;
}

}  // namespace

AudibleDifference audible_difference(const std::vector<double>& actual, const std::vector<double>& reference,
                                     int sample_rate) {
  const size_t shift = std::min(std::max(actual.size(), reference.size()) - std::min(actual.size(), reference.size()),
                                static_cast<size_t>(kMostLengthErrorSeconds * sample_rate));
  AudibleDifference difference = mel_difference(actual, reference, sample_rate, shift);
  difference.click =
      std::max(loudest_click(actual, reference, shift), deepest_gap(actual, reference, sample_rate, shift));
  return difference;
}

}  // namespace whereran::measure::inline media
