#pragma once

#include <span>
#include <vector>

namespace whereran::measure::inline media {

/// The power at each frequency from 0 to half the rate, under a periodic Hann window. The frame's length must be a
/// power of two, up to 1,024.
std::vector<double> power_spectrum(std::span<const double> frame);

}  // namespace whereran::measure::inline media
