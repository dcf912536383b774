#pragma once

#include "protocol/orders.hpp"
#include "worker/tested_model.hpp"

namespace whereran::worker::inline generation {

/// What a generation starts from.
struct Prompt {
  /// Empty if there is no encoder.
  std::vector<model::Tensor> for_encoder;
  /// The decoder's first tokens and their mask, row by row.
  std::vector<int64_t> tokens;
  std::vector<int64_t> mask;
  int64_t batch = 1;
  int64_t length = 0;
  /// The length that a user means by the prompt's: the encoder's, if that reads tokens.
  int64_t shown_length = 0;
  bool is_given = false;
};

/// From the models' own inputs, which are repeated or cut to the sizes that the order asks for. `encoder` may be null.
/// Throws InputError.
Prompt make_prompt(const TestedModel* encoder, const TestedModel& decoder, const protocol::GenerationOrder& order);

/// The same values again and again along an axis, or only the first of them.
model::Tensor resized(const model::Tensor& tensor, size_t axis, int64_t size);

}  // namespace whereran::worker::inline generation
