#pragma once

#include <vector>

/// How different two sounds are to the ear, which does not hear phase.
namespace whereran::measure::inline media {

/// In decibels. AudioMetrics says what each is.
struct AudibleDifference {
  double mean = 0;
  double worst = 0;
  double click = 0;
};

/// Two clips may differ in length by this much, as when one sound lasts a frame longer.
constexpr double kMostLengthErrorSeconds = 0.05;
constexpr AudibleDifference kAudibleLimits{.mean = 2.5, .worst = 8, .click = 10};
constexpr size_t kShortestHeard = 1024;

/// Each clip has at least kShortestHeard samples.
AudibleDifference audible_difference(const std::vector<double>& actual, const std::vector<double>& reference,
                                     int sample_rate);

}  // namespace whereran::measure::inline media
