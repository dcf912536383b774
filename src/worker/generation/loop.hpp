#pragma once

#include "protocol/orders.hpp"
#include "worker/tested_model.hpp"

namespace whereran::worker::inline generation {

struct LoadedPart {
  const TestedModel& tested;
  const Session& session;
};

struct LoopFailure {
  /// Index into the parts.
  size_t part = 0;
  OrtError error;
  /// How many tokens had been made.
  int64_t tokens = 0;
};

enum class CachePlace : uint8_t { Host, Device };

/// Generates greedily, with each step's cache fed into the next. It does not stop at an end-of-text token. `parts` are
/// in the order that model::read_generator gives. Throws InputError.
std::expected<protocol::Generated, LoopFailure> generate(const std::vector<LoadedPart>& parts,
                                                         const protocol::GenerationOrder& order, CachePlace place);

}  // namespace whereran::worker::inline generation
