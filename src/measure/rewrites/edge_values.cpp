#include "measure/rewrites/edge_values.hpp"

#include <cmath>
#include <random>

namespace whereran::measure {
namespace {

/// From -1 to 1. The standard's distributions differ between libraries.
double signed_share(std::mt19937_64& random) { return (static_cast<double>(random() >> 11U) * 0x1p-52) - 1; }

double edge_float(Edges edges, bool is_half, size_t index, std::mt19937_64& random) {
  constexpr std::array kSteps{0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, -1.5, 2.5, -2.5, 2.5, 0.25, -0.75};
  const double share = signed_share(random);
  const double size = std::copysign(0.5, share) + share;
  switch (edges) {
    case Edges::Ordinary: return 2 * share;
    case Edges::TiesAndHalves: return kSteps.at(random() % kSteps.size());
    case Edges::Large: return size * (is_half ? 6 : 40);
    case Edges::Huge: return size * (is_half ? 100 : 1e6);
    case Edges::Vast: return size * (is_half ? 100 : 1e15);
    case Edges::Small: return size * 1e-2;
    case Edges::Tiny: return size * (is_half ? 1e-3 : 1e-15);
    case Edges::Infinite: return index % 11 == 0 || index == 1 ? (index % 2 == 0 ? INFINITY : -INFINITY) : share;
    case Edges::NotANumber: break;
  }
  return index % 3 == 0 ? NAN : share;
}

double edge_integer(Edges edges, const model::Tensor& tensor, double least, double most, std::mt19937_64& random) {
  const double share = signed_share(random);
  // The first is past the integers that float32 holds, and the second past int32.
  const double size = edges == Edges::Huge ? 0x1p25 : edges == Edges::Vast ? 0x1p40 : edges == Edges::Large ? 255 : 4;
  const double value =
      std::clamp(std::round(least < 0 ? share * size : std::abs(share) * size), least == 0 ? 0 : least + 1, most);
  if (tensor.type == Element::Bool) return share > 0 ? 1 : 0;
  return value == 0 && element_bits(tensor.type) > 8 ? std::min(1.0, most) : value;
}

}  // namespace

void fill_with(Edges edges, model::Tensor& tensor, double least, double most, uint64_t seed) {
  std::mt19937_64 random(seed);
  const size_t size = tensor.size();
  tensor.bytes.resize(byte_count(tensor.type, size));
  const bool is_float = is_floating(tensor.type);
  for (size_t i = 0; i < size; ++i)
    tensor.set(i, is_float ? edge_float(edges, tensor.type == Element::Float16, i, random)
                           : edge_integer(edges, tensor, std::min(least, most - 1), most, random));
}

model::Tensor moved_by_rounding(model::Tensor tensor) {
  if (!model::is_numeric(tensor.type) || !is_floating(tensor.type)) return tensor;
  std::mt19937_64 random(0);
  const double step = element_bits(tensor.type) == 16 ? 0x1p-10 : 0x1p-21;
  for (size_t i = 0, size = tensor.size(); i < size; ++i)
    tensor.set(i, tensor.get(i) * (1 + (step * signed_share(random))));
  return tensor;
}

}  // namespace whereran::measure
