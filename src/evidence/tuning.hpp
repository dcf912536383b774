#pragma once

#include "evidence/bench.hpp"

/// What tune tries and finds.
namespace whereran::inline evidence {

enum class Goal : uint8_t { P95, Throughput, Memory };
constexpr auto names_of(Goal /*tag*/) { return std::array{"p95", "throughput", "memory"}; }

/// One set-up's runs, and its peak memory.
struct Figures {
  double p50_ms = 0;
  double p95_ms = 0;
  double runs_per_second = 0;
  std::optional<uint64_t> host_bytes;
  std::optional<uint64_t> device_bytes;
};

/// A set-up beside the given one. Each ratio is the first's over the second's, so under 1 is better.
struct SideBySide {
  Figures given;
  Figures tried;
  uint64_t rounds = 0;
  /// Round by round: of the p95, of the time for each run under load, or for the goal of memory of the p50.
  Estimate time_ratio;
  /// Of the device's memory where that is known, and else of the host's.
  std::optional<double> memory_ratio;
};

enum class Outcome : uint8_t { Better, Same, Worse, Rejected, Skipped };
constexpr auto names_of(Outcome /*tag*/) { return std::array{"better", "same", "worse", "rejected", "skipped"}; }

struct Trial {
  /// As --try takes it.
  std::string setting;
  Outcome outcome = Outcome::Skipped;
  /// Why it was rejected or skipped, or is better and yet not used.
  std::string reason;
  std::optional<SideBySide> duel;
};

/// The best settings together, in fresh processes.
struct Confirmation {
  Strings settings;
  int pairs = 0;
  std::optional<SideBySide> duel;
  /// Why they are not the answer. Empty if they are.
  std::string doubt;
};

/// A set-up, to paste.
struct Snippets {
  std::string toml;
  std::string python;
  std::string cpp;
};

struct Tuning {
  Goal goal = Goal::P95;
  int concurrency = 1;
  double budget_seconds = 0;
  double seconds = 0;
  /// Why nothing was tried. Empty otherwise.
  std::string obstacle;
  /// Some output is the same in each run, so that it can be compared.
  bool outputs_are_checked = false;
  std::vector<Trial> trials;
  std::optional<Confirmation> confirmation;
  /// Every setting had its turn, and no likely gain was left unconfirmed.
  bool is_conclusive = false;
  /// These are set only if a gain was confirmed. The session is then one with these settings.
  Strings chosen;
  bool holds_for_one_shape = false;
  std::optional<Snippets> snippets;
};

}  // namespace whereran::inline evidence
