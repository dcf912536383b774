#include "measure/media/spectra.hpp"

#include <complex>
#include <numbers>

namespace whereran::measure::inline media {

std::vector<double> power_spectrum(std::span<const double> frame) {
  using Complex = std::complex<double>;
  constexpr size_t kLongest = 1024;
  static const std::vector<Complex> turns = [] {
    std::vector<Complex> all;
    for (size_t i = 0; i < kLongest; ++i)
      all.push_back(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / kLongest));
    return all;
  }();
  const size_t size = frame.size();
  std::vector<Complex> bins(size);
  for (size_t i = 0; i < size; ++i) {
    size_t reversed = 0;
    for (size_t bit = 1; bit < size; bit *= 2) reversed = (2 * reversed) + ((i & bit) != 0 ? 1 : 0);
    bins[reversed] = frame[i] * (1 - turns[i * (kLongest / size)].real()) / 2;
  }
  for (size_t half = 1; half < size; half *= 2) {
    for (size_t i = 0; i < size; ++i) {
      if ((i & half) != 0) continue;
      const Complex odd = bins[i + half] * turns[(i & (half - 1)) * (kLongest / half / 2)];
      bins[i + half] = bins[i] - odd;
      bins[i] += odd;
    }
  }
  std::vector<double> powers;
  for (size_t i = 0; i <= size / 2; ++i) powers.push_back(std::norm(bins[i]));
  return powers;
}

}  // namespace whereran::measure::inline media
