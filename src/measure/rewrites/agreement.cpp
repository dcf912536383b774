#include "measure/rewrites/agreement.hpp"

#include <cmath>
#include <set>

#include "measure/outputs/outputs.hpp"

namespace whereran::measure {
namespace {

/// A float of 16 bits is itself rounded by up to this share.
double coarseness_of(Element type) {
  return type == Element::Float16 ? 0x1p-9 : type == Element::BFloat16 ? 0x1p-6 : 0;
}

/// Attention masks and the like stand for minus infinity.
double unmasked(double value) { return value < -1e38 ? -INFINITY : value; }

bool integers_agree(const model::Tensor& actual, const model::Tensor& expected, const Allowance& allowance) {
  if (actual.bytes == expected.bytes || !allowance.allows_steps) return actual.bytes == expected.bytes;
  uint64_t off = 0;
  std::set<double> off_values;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double error = std::abs(actual.get(i) - expected.get(i));
    // A long sum of products is past the integers that float32 holds.
    if (error > std::max(1.0, element_bits(expected.type) > 16 ? 1e-5 * std::abs(expected.get(i)) : 0)) return false;
    if (error == 0 || element_bits(expected.type) > 16) continue;
    ++off;
    off_values.insert(expected.get(i));
  }
  // One value that lies on a tie may be common, as 0 + 3 is in a hard swish.
  return off <= 1 + (expected.size() / 100) || off_values.size() == 1;
}

bool floats_agree(const model::Tensor& actual, const model::Tensor& expected, const model::Tensor* moved,
                  const Allowance& allowance) {
  double squares = 0;
  double movement = 0;
  uint64_t finite = 0;
  bool has_nan = false;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double wanted = unmasked(expected.get(i));
    has_nan |= std::isnan(wanted);
    if (!std::isfinite(wanted)) continue;
    squares += wanted * wanted;
    ++finite;
    if (moved != nullptr && std::isfinite(moved->get(i)))
      movement = std::max(movement, std::abs(moved->get(i) - wanted));
  }
  const double rms = finite == 0 ? 0 : std::sqrt(squares / static_cast<double>(finite));
  const double tolerance = std::max(allowance.tolerance, 4 * coarseness_of(expected.type));
  // Kernels such as exp(x) - 1 are only this exact near 0.
  const double least = std::max(1e-3 * tolerance, 8 * movement);
  double errors = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double wanted = unmasked(expected.get(i));
    const double got = unmasked(actual.get(i));
    if (!std::isfinite(wanted) || !std::isfinite(got)) {
      const bool is_same = got == wanted || (std::isnan(got) && std::isnan(wanted));
      if (!is_same && !(allowance.ignores_nan && has_nan && !std::isfinite(wanted))) return false;
    } else if (allowance.share) {
      errors += (got - wanted) * (got - wanted);
    } else if (std::abs(got - wanted) > (tolerance * (std::abs(wanted) + rms)) + least) {
      return false;
    }
  }
  return !allowance.share || std::sqrt(errors) <= (*allowance.share * std::sqrt(squares)) + least;
}

}  // namespace

bool agree(std::span<const model::Tensor> actual, std::span<const model::Tensor> expected, const Allowance& allowance) {
  if (actual.size() != expected.size()) return false;
  const bool has_no_meaning = allowance.ignores_nan && std::ranges::any_of(expected, has_non_finite);
  for (size_t i = 0; i < expected.size(); ++i) {
    const model::Tensor& got = actual[i];
    const model::Tensor& wanted = expected[i];
    if (got.type != wanted.type || got.dims != wanted.dims || got.strings != wanted.strings ||
        wanted.type == Element::Unknown)
      return false;
    if (got.bytes == wanted.bytes) continue;
    if (!model::is_numeric(wanted.type)) return false;
    const bool has_moved = i < allowance.moved.size() && allowance.moved[i].dims == wanted.dims;
    if (is_floating(wanted.type) ? !floats_agree(got, wanted, has_moved ? &allowance.moved[i] : nullptr, allowance)
                                 : !has_no_meaning && !integers_agree(got, wanted, allowance))
      return false;
  }
  return true;
}

}  // namespace whereran::measure
