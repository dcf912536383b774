#pragma once

#include <random>

#include "evidence/bench.hpp"
#include "measure/load.hpp"

namespace whereran::measure::inline statistics {

struct ShapeSet {
  std::string shapes;
  /// The size of its batch.
  uint64_t items = 1;
};

/// The timed runs of one model under one load, round by round. Past 2 million it keeps a random sample of them.
class Series {
 public:
  explicit Series(std::vector<ShapeSet> shape_sets) : feedings_(std::move(shape_sets)) {}

  void add(const BurstResult& round);

  [[nodiscard]] uint64_t runs() const { return runs_; }
  [[nodiscard]] double wall_ms() const { return wall_ms_; }
  /// In milliseconds, in order.
  [[nodiscard]] const std::vector<double>& samples() const { return samples_; }
  /// For each round, the mean of its shapes' medians. 0 for one that missed a shape.
  [[nodiscard]] const std::vector<double>& typical_ms() const { return typical_ms_; }

  /// Whether each shape's p50 is known within 2%, and the p95 within 10%.
  [[nodiscard]] bool is_stable() const;
  /// Fills in what the runs tell. `level` has the load. There must be a run.
  void summarise(Level& level) const;

 private:
  [[nodiscard]] std::vector<double> samples_of(size_t shape) const;

  std::vector<ShapeSet> feedings_;
  std::vector<double> samples_;
  std::vector<uint16_t> shapes_;
  std::vector<double> typical_ms_;
  /// One run in this many is kept.
  uint64_t stride_ = 1;
  std::mt19937_64 random_;
  uint64_t runs_ = 0;
  uint64_t items_ = 0;
  uint64_t unserved_ = 0;
  double min_ms_ = INFINITY;
  double max_ms_ = 0;
  double total_ms_ = 0;
  double wall_ms_ = 0;
  double span_ms_ = 0;
  double runs_in_span_ = 0;
  double cpu_ms_ = 0;
  double serving_ms_ = 0;
};

/// The median of the rounds' ratios, leaving out rounds in which either is 0. Nothing if none is left.
std::optional<Estimate> estimate_ratio(const std::vector<double>& rounds, const std::vector<double>& baseline);

}  // namespace whereran::measure::inline statistics
