#pragma once

#include "catalog/element_types.hpp"
#include "catalog/providers.hpp"
#include "evidence/generation.hpp"

/// What gate and lock ask for and find.
namespace whereran::inline evidence {

/// Values at even steps through an output, which is enough to see it change.
struct OutputSample {
  /// In `dims`, for a size that may follow from the values of private inputs.
  static constexpr int64_t kAnySize = -1;

  std::string name;
  Dims dims;
  /// 0 for integers.
  double tolerance = 0;
  /// Of the finite values. The others are counted, and sampled as 0.
  double root_mean_square = 0;
  uint64_t not_finite = 0;
  /// Empty if only the shape is held.
  std::vector<double> values;
  /// They came from private inputs and are gone, and they differed from the lock's.
  bool has_changed = false;

  [[nodiscard]] OutputSample shape_alone() const { return {.name = name, .dims = dims, .has_changed = has_changed}; }
};

/// One model in a lock, or as it is now. What is unknown is empty.
struct Pin {
  std::string path;
  /// Of the model's file and then its files of weights.
  std::string sha256;
  std::string runtime;
  Strings providers;
  std::string placement;
  /// Real work, by operator.
  std::map<std::string, int64_t> cpu_nodes;
  std::string hardware;
  std::string gpu;
  std::string gpu_architecture;
  std::string driver;
  /// Versions, by stem.
  Options libraries;
  Strings inputs;
  std::vector<OutputSample> outputs;
};

/// How much of a version must stay the same.
enum class Hold : uint8_t { Any, Major, Minor, Exact };
constexpr auto names_of(Hold /*tag*/) { return std::array{"any", "major", "minor", "exact"}; }

enum class GpuHold : uint8_t { Any, Architecture, Name };
constexpr auto names_of(GpuHold /*tag*/) { return std::array{"any", "architecture", "name"}; }

struct DriftRules {
  Hold runtime = Hold::Exact;
  Hold libraries = Hold::Exact;
  Hold driver = Hold::Major;
  GpuHold gpu = GpuHold::Architecture;
};

struct Budget {
  std::optional<uint64_t> max_cpu_nodes;
  std::optional<double> p95_ms;
  std::optional<double> min_speedup_over_cpu;
  std::optional<double> min_duty_cycle;
  std::optional<double> max_device_memory_mb;
  /// The rest are for a model that generates tokens.
  std::optional<double> first_token_ms;
  std::optional<double> min_tokens_per_second;
  std::optional<double> token_p95_ms;
  bool keeps_cache_on_device = false;
  GenerationPlan generation;

  [[nodiscard]] bool limits_generation() const { return first_token_ms || min_tokens_per_second || token_p95_ms; }
  [[nodiscard]] bool is_met_by(const GenerationTimes& times) const {
    return times.first_token_ms <= first_token_ms.value_or(times.first_token_ms) &&
           times.tokens_per_second >= min_tokens_per_second.value_or(0) &&
           times.token_p95_ms <= token_p95_ms.value_or(times.token_p95_ms);
  }
};

enum class Decision : uint8_t { Open, Within, Over };
constexpr auto names_of(Decision /*tag*/) { return std::array{"open", "within", "over"}; }

/// A sequential test of a p95.
struct LatencyTrial {
  Decision decision = Decision::Open;
  uint64_t runs = 0;
  uint64_t slow_runs = 0;
  double p95_ms = 0;
};

/// One [[model]] of a config.
struct Candidate {
  struct Part {
    size_t session = 0;
    /// As a lock names it.
    std::string path;
    std::string sha256;
    int runs_in_a_pass = 1;
  };
  std::string path;
  std::vector<Part> parts;
  Budget budget;
  std::optional<LatencyTrial> latency;
  std::optional<double> speedup_over_cpu;
  /// With the cache where the budget has it, or why there are no such times.
  std::optional<GenerationTimes> generation;
  std::string generation_obstacle;
};

struct GateEvidence {
  /// The command was lock, which compares with no lock.
  bool is_locking = false;
  std::vector<Candidate> candidates;
  /// An error in a model's check ended it before the models were loaded together, and their budgets were tried.
  bool stopped_early = false;
  std::string lock_file;
  std::optional<std::vector<Pin>> pins;
  DriftRules rules;
};

}  // namespace whereran::inline evidence
