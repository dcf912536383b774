#include <numbers>

#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

/// A matrix for a longer transform takes over 100 MB.
constexpr int64_t kLongestTransform = 4096;
/// In place of a sine of 0, and far below a rounding error. It gives a negative real bin a positive imaginary part, so
/// that its phase is π, as in NumPy and PyTorch. PyTorch's export of atan2 gives -π for an imaginary part of 0.
constexpr double kTilt = 0x1p-30;

struct Waves {
  Value cosines;
  Value sines;
};

/// exp(2πi · row · column / period), for lists of one length each. The model computes it, so the file stays small, and
/// ORT folds it. The lengths must be fixed, because the matrix grows with their square.
Waves waves_of(const Value& rows, const Value& columns, const Value& period) {
  require(period.fact().is_constant && rows.fact().is_constant);
  for (const Value& length : {rows, period}) require(!length.fact().value || length.number() <= kLongestTransform);
  // Whole turns are taken off before any rounding.
  const Value steps = (rows.count_up().unsqueeze({1}) * columns.count_up()).then("Mod", {period});
  const Value angles = steps.cast(Element::Float32) * ((2 * std::numbers::pi) / period.cast(Element::Float32));
  const Value cosines = angles.then("Cos");
  return {cosines, where(equal((steps * 2).then("Mod", {period}), 0), cosines * kTilt, angles.then("Sin"))};
}

Value as_length(const Value& scalar) {
  return scalar.fact().value ? scalar.site().list(scalar.integers()) : scalar.cast(Element::Int64).reshape(Dims{1});
}

Value single_precision(const Value& x) {
  require(x.wide().type() == Element::Float32);
  return x.wide();
}

/// `x` ends in [samples, 1 or 2], and the result in [bins, 2].
Value transform(const Value& x, const Waves& waves, double sign) {
  const auto part = [&](int64_t index) { return x.slice(-1, index, index + 1).squeeze({-1}); };
  const Value sines = waves.sines * sign;
  const Value first = x.fixed_dim(-1) == 1 ? x.squeeze({-1}) : part(0);
  Value real = first.then("MatMul", {waves.cosines});
  Value imaginary = first.then("MatMul", {sines});
  if (x.fixed_dim(-1) == 2) {
    const Value second = part(1);
    real = real - second.then("MatMul", {sines});
    imaginary = imaginary + second.then("MatMul", {waves.cosines});
  }
  return concat({real.unsqueeze({-1}), imaginary.unsqueeze({-1})}, -1);
}

Values dft_by_products(Site& s) {
  Value x = single_precision(s.in());
  const int64_t axis = x.axis(s.in(2) ? s.in(2).integers().at(0) : -2);
  const bool is_inverse = s.integer("inverse") != 0;
  const bool is_onesided = s.integer("onesided") != 0;
  Dims order = axes_between(0, x.rank());
  std::swap(order[axis], order[x.axis(-2)]);
  Value samples = x.length(axis);
  x = x.transpose(order);
  const bool is_to_real = is_inverse && is_onesided;
  const Value period = s.in(1) ? as_length(s.in(1)) : is_to_real ? (samples - 1) * 2 : samples;
  if (s.in(1)) {
    samples = samples.then("Min", {is_to_real ? (period / 2) + 1 : period});
    const Dims dims = *x.fact().dims;
    x = x.then("Slice", {s.list({0}), samples, s.list({x.axis(-2)})});
    s.draft().fact_of_new(x.name()).dims->back() = dims.back();
  }
  Waves waves = waves_of(samples, is_onesided && !is_inverse ? (period / 2) + 1 : period, period);
  if (is_inverse) {
    Value share = 1 / period.cast(Element::Float32);
    // Each bin but the first and the middle one also stands for its mirror image.
    const Value bins = samples.count_up().unsqueeze({1});
    if (is_to_real) share = where(equal((bins * 2).then("Mod", {period}), 0), share, share * 2);
    waves = {waves.cosines * share, waves.sines * share};
  }
  const Value result = transform(x, waves, is_inverse ? 1 : -1);
  return {(is_to_real ? result.slice(-1, 0, 1) : result).transpose(order)};
}

struct Frames {
  explicit Frames(Site& s)
      : length(s.in(3) ? as_length(s.in(3)) : s.in(2).length(0)),
        bins(s.integer("onesided") != 0 ? (length / 2) + 1 : length),
        waves(waves_of(length, bins, length)) {
    if (!s.in(2)) return;
    const Value window = s.in(2).wide().unsqueeze({1});
    waves = {waves.cosines * window, waves.sines * window};
  }

  Value length;
  Value bins;
  Waves waves;
};

/// ORT also takes a real signal with no last axis.
Value signal_of(Site& s) {
  const Value x = single_precision(s.in());
  return x.rank() == 2 ? x.unsqueeze({2}) : x;
}

Values stft_by_convolution(Site& s) {
  const Value x = signal_of(s);
  require(x.dim(2) == 1 || (x.dim(2) < 0 && s.integer("onesided") != 0));
  const Frames frames(s);
  const Value pairs = concat({frames.waves.cosines.unsqueeze({2}), frames.waves.sines.then("Neg").unsqueeze({2})}, 2);
  const Value kernels = pairs.reshape(Dims{0, 1, -1}).transpose({2, 1, 0});
  const Value spectra = x.squeeze({2}).unsqueeze({1}).then("Conv", {kernels}, {{"strides", s.in(1).integers()}});
  return {spectra.transpose({0, 2, 1}).reshape({s.list({0, 0}), frames.bins, s.list({2})})};
}

Values stft_by_products(Site& s) {
  const Value x = signal_of(s);
  const Frames frames(s);
  const Value step = as_length(s.in(1));
  const Value starts = (((x.length(1) - frames.length) / step) + 1).count_up() * step;
  const Value places = starts.unsqueeze({1}) + frames.length.count_up();
  return {transform(x.then("Gather", {places}, {{"axis", 1}}), frames.waves, -1)};
}

}  // namespace

Rules fourier_rules() {
  return {{"dft-by-matmul", "DFT", dft_by_products},
          {"stft-by-conv", "STFT", stft_by_convolution},
          {"stft-by-matmul", "STFT", stft_by_products}};
}

}  // namespace whereran::rewrite::inline catalogue
