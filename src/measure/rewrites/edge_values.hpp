#pragma once

#include <array>

#include "model/tensor.hpp"

/// The values on which a rewrite is most likely to differ from its node.
namespace whereran::measure {

/// The last is for an operator that tests for NaN.
enum class Edges : uint8_t { Ordinary, TiesAndHalves, Large, Huge, Vast, Small, Tiny, Infinite, NotANumber };
constexpr auto names_of(Edges /*tag*/) {
  return std::array{"ordinary values",
                    "zeros, ties, halves and negatives",
                    "large values",
                    "huge values",
                    "huge values",
                    "small values",
                    "tiny values",
                    "infinite values",
                    "NaN"};
}

/// Overwrites a numeric tensor, always in the same way for one seed. Integers stay from `least` to `most`, and only
/// those of up to 8 bits are ever 0, because a division by an integer 0 ends the process.
void fill_with(Edges edges, model::Tensor& tensor, double least, double most, uint64_t seed);

/// With each float changed by a few units in its last place.
model::Tensor moved_by_rounding(model::Tensor tensor);

}  // namespace whereran::measure
