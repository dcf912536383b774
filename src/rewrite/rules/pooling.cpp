#include <cmath>

#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

/// A pool's window along each spatial axis, with `auto_pad` and `ceil_mode` turned into padding.
struct Window {
  explicit Window(Site& s)
      : kernel(s.integers("kernel_shape")),
        axes(kernel.size()),
        strides(s.integers("strides", Dims(axes, 1))),
        dilations(s.integers("dilations", Dims(axes, 1))),
        pads(s.integers("pads", Dims(2 * axes, 0))),
        overhang(axes) {
    const std::string automatic = s.text("auto_pad");
    for (size_t i = 0; i < axes; ++i) {
      const int64_t axis = static_cast<int64_t>(i) + 2;
      require(strides[i] > 0);
      if (automatic.starts_with("SAME")) {
        const int64_t rest = strides[i] == 1 ? 0 : (s.in().fixed_dim(axis) - 1) % strides[i];
        const int64_t total = std::max<int64_t>(0, reach(i) - 1 - rest);
        pads[i] = (total + (automatic == "SAME_LOWER" ? 1 : 0)) / 2;
        pads[i + axes] = total - pads[i];
      } else if (s.integer("ceil_mode") != 0 && strides[i] > 1) {
        const int64_t inside = s.in().fixed_dim(axis) + pads[i];
        const int64_t room = inside + pads[i + axes] - reach(i);
        const int64_t last = (room + strides[i] - 1) / strides[i] * strides[i];
        // No window starts in the padding.
        if (last < inside) overhang[i] = last - room;
      }
    }
  }

  [[nodiscard]] int64_t reach(size_t axis) const { return ((kernel[axis] - 1) * dilations[axis]) + 1; }
  [[nodiscard]] double size() const { return static_cast<double>(element_count(kernel).value_or(0)); }

  /// With `padding` in the pads, and `beyond` in the overhang.
  [[nodiscard]] Value padded(Value x, double padding, double beyond) const {
    Dims own(2 * (axes + 2));
    Dims more(own.size());
    for (size_t i = 0; i < axes; ++i)
      std::tie(own[2 + i], own[axes + 4 + i], more[axes + 4 + i]) = std::tie(pads[i], pads[axes + i], overhang[i]);
    for (const auto& [widths, value] : {std::pair(own, padding), {more, beyond}}) {
      if (std::ranges::count(widths, 0) < std::ssize(widths)) x = x.then("Pad", {x.site().list(widths), x.like(value)});
    }
    return x;
  }

  /// `op` over each window of a padded tensor, one axis after the other.
  [[nodiscard]] Value combine(Value x, const char* op) const {
    constexpr int64_t kLongest = 32;
    for (size_t i = 0; i < axes; ++i) {
      require(kernel[i] <= kLongest);
      Value all;
      for (int64_t first = 0; first < reach(i); first += dilations[i]) {
        const int64_t left_out = reach(i) - 1 - first;
        const Value part =
            x.slice(static_cast<int64_t>(i) + 2, first, left_out == 0 ? INT32_MAX : -left_out, strides[i]);
        all = all ? all.then(op, {part}) : part;
      }
      x = all;
    }
    return x;
  }

  Dims kernel;
  size_t axes;
  Dims strides;
  Dims dilations;
  Dims pads;
  Dims overhang;
};

Value power_of(const Value& x, int64_t p) {
  return p == 2 ? x * x : p == 1 ? x.then("Abs") : x.then("Abs").then("Pow", {x.like(static_cast<double>(p))});
}

Value root_of(const Value& x, int64_t p) {
  return p == 2 ? x.then("Sqrt") : p == 1 ? x : x.then("Pow", {x.like(1 / static_cast<double>(p))});
}

Values lp_pool(Site& s) {
  const Window window(s);
  const Value powers = window.padded(power_of(s.in().wide(), s.integer("p")), 0, 0);
  Attributes attributes{{"kernel_shape", window.kernel}, {"strides", window.strides}, {"dilations", window.dilations}};
  return {root_of(powers.then("AveragePool", {}, attributes) * window.size(), s.integer("p"))};
}

Values max_pool(Site& s) {
  const Window window(s);
  const double least = is_floating(s.in().type()) ? -INFINITY : whole_numbers_of(s.in().type()).value_or(Range{}).least;
  return {window.combine(window.padded(s.in(), least, least), "Max")};
}

Values average_pool(Site& s) {
  const Window window(s);
  const Value x = s.in().wide();
  const Value sums = window.combine(window.padded(x, 0, 0), "Add");
  const double padding = s.integer("count_include_pad") != 0 ? 1 : 0;
  const Value ones = x.like(1).then("Expand", {concat({s.list({1, 1}), x.lengths(2, x.rank())}, 0)});
  return {sums / window.combine(window.padded(ones, padding, 0), "Add")};
}

Values global_pool(Site& s) {
  const Dims axes = axes_between(2, s.in().rank());
  require(!axes.empty());
  if (s.node().op == "GlobalLpPool")
    return {root_of(power_of(s.in().wide(), s.integer("p")).reduce("ReduceSum", axes), s.integer("p"))};
  return {s.in().reduce(s.node().op == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean", axes)};
}

Values max_unpool(Site& s) {
  const Window window(s);
  const Value x = s.in();
  Values shape{x.lengths(0, 2)};
  for (size_t i = 0; i < window.axes; ++i) {
    const int64_t more = window.kernel[i] - window.strides[i] - window.pads[i] - window.pads[i + window.axes];
    shape.push_back((x.length(static_cast<int64_t>(i) + 2) * s.list({window.strides[i]})) + s.list({more}));
  }
  const Value lengths = s.in(2) ? s.in(2) : concat(shape, 0);
  const Value zeros = x.like(0).then("Expand", {lengths.then("ReduceProd")});
  return {zeros.then("ScatterElements", {s.in(1).reshape(Dims{-1}), x.reshape(Dims{-1})}).reshape({lengths})};
}

/// The pads of a ConvTranspose only cut its result.
Values transposed_then_cut(Site& s) {
  const std::string automatic = s.text("auto_pad");
  require(s.attribute("output_shape") == nullptr);
  const int64_t axes = s.in(1).rank() - 2;
  const Dims strides = s.integers("strides", Dims(axes, 1));
  const Dims dilations = s.integers("dilations", Dims(axes, 1));
  const Dims extra = s.integers("output_padding", Dims(axes, 0));
  Dims pads = s.integers("pads", Dims(2 * axes, 0));
  for (int64_t i = 0; automatic.starts_with("SAME") && i < axes; ++i) {
    const int64_t total = ((s.in(1).fixed_dim(i + 2) - 1) * dilations[i]) + 1 + extra[i] - strides[i];
    pads[i] = (total + (automatic == "SAME_LOWER" ? 1 : 0)) / 2;
    pads[i + axes] = total - pads[i];
  }
  require(std::ranges::min(pads) >= 0 && std::ranges::max(pads) > 0);
  Node whole = s.node();
  whole.unset("auto_pad");
  whole.unset("pads");
  Dims ends;
  for (int64_t i = 0; i < axes; ++i) ends.push_back(pads[axes + i] == 0 ? INT32_MAX : -pads[axes + i]);
  pads.resize(axes);
  return {s.add("ConvTranspose", s.inputs(), whole.attributes)[0].then(
      "Slice", {s.list(pads), s.list(ends), s.list(axes_between(2, axes + 2))})};
}

/// Each value is added to its place in the padded image.
Values columns_to_image(Site& s) {
  const Value x = s.in();
  const int64_t axes = s.in(1).fixed_dim(0);
  const Dims strides = s.integers("strides", Dims(axes, 1));
  const Dims dilations = s.integers("dilations", Dims(axes, 1));
  const Dims pads = s.integers("pads", Dims(2 * axes, 0));
  const Value before = s.list(Dims(pads.begin(), pads.begin() + axes));
  const Value padded = s.in(1) + before + s.list(Dims(pads.begin() + axes, pads.end()));
  const Value blocks = ((padded - ((s.in(2) - 1) * s.list(dilations)) - 1) / s.list(strides)) + 1;
  // Its axes are those of a block, and then those along which the blocks lie.
  Value places = s.scalar(Element::Int32, 0);
  for (int64_t i = 0; i < axes; ++i) {
    const auto own = [&](const Value& lengths) { return lengths.then("Gather", {s.list({i})}).cast(Element::Int32); };
    const auto steps = [&](const Value& lengths, int64_t step, int64_t axis) {
      return (own(lengths).count_up() * static_cast<double>(step)).along(x, axis);
    };
    places =
        (places * own(padded)) + steps(s.in(2), dilations[i], i - (2 * axes)) + steps(blocks, strides[i], i - axes);
  }
  const Value rows = x.reshape({s.list({-1}), s.in(2).then("ReduceProd") * x.length(2)});
  const Value zeros = x.like(0).then("Expand", {concat({rows.length(0), padded.then("ReduceProd")}, 0)});
  const Value each = places.reshape(Dims{1, -1}).then("Expand", {rows.shape()});
  const Value sums = zeros.then("ScatterElements", {each, rows}, {{"axis", 1}, {"reduction", "add"}});
  return {sums.reshape({x.length(0), x.length(1) / s.in(2).then("ReduceProd"), padded})
              .then("Slice", {before, before + s.in(1), s.list(axes_between(2, axes + 2))})};
}

}  // namespace

Rules pooling_rules() {
  return {{"lp-pool-by-average", "LpPool", lp_pool},
          {"max-pool-by-slices", "MaxPool", max_pool},
          {"average-pool-by-slices", "AveragePool", average_pool},
          {"global-pool-by-reduce", "GlobalAveragePool GlobalLpPool GlobalMaxPool", global_pool},
          {"unpool-by-scatter", "MaxUnpool", max_unpool},
          {"conv-transpose-then-slice", "ConvTranspose", transposed_then_cut},
          {"col2im-by-scatter", "Col2Im", columns_to_image}};
}

}  // namespace whereran::rewrite::inline catalogue
