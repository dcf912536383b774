#pragma once

#include <optional>

#include "util/text.hpp"

/// What a model that generates tokens does in its real loop.
namespace whereran::inline evidence {

/// Medians over the rounds, and percentiles over all tokens after the first of each round.
struct GenerationTimes {
  /// From the prompt, or from the encoder's input if there is an encoder.
  double first_token_ms = 0;
  /// After the first token, over the whole batch.
  double tokens_per_second = 0;
  double token_p50_ms = 0;
  double token_p95_ms = 0;
};

/// At one length of prompt and one size of batch. Its own times are with the cache on the host, as plain runs have it.
struct Generation : GenerationTimes {
  static constexpr const char* kGivesOtherTokens = "the model then gives other tokens";

  /// Index into the sessions: the decoder that takes the cache.
  size_t session = 0;
  int64_t prompt_tokens = 0;
  int64_t batch = 1;
  int64_t new_tokens = 0;
  int rounds = 0;
  /// A part of first_token_ms.
  std::optional<double> encoder_ms;
  /// After the last token.
  uint64_t cache_bytes = 0;
  /// The same with the cache left on the device, or why that was not timed.
  std::optional<GenerationTimes> cache_on_device;
  std::optional<std::string> cache_on_device_obstacle;
  /// The device, as ORT's IO binding names it.
  std::optional<std::string> cache_device;
  /// Of the batch's first sequence.
  std::optional<std::vector<int64_t>> tokens;
  /// The tokens then follow from the user's own data, and no file of a report has them.
  bool has_given_inputs = false;
};

/// What to generate. A list that is empty takes its value from the model's inputs.
struct GenerationPlan {
  static constexpr int64_t kMostTokens = 100'000;
  static constexpr int64_t kLargestBatch = 4096;

  int64_t tokens = 0;
  std::vector<int64_t> prompt_lengths;
  std::vector<int64_t> batches;
};

}  // namespace whereran::inline evidence
