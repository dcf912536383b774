#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

Values space_to_depth(Site& s) {
  const Value x = s.in();
  const int64_t block = s.integer("blocksize");
  const Value side = s.list({block});
  const Value height = x.length(2) / side;
  const Value width = x.length(3) / side;
  const Value blocks = x.reshape({x.lengths(0, 2), height, side, width, side}).transpose({0, 3, 5, 1, 2, 4});
  return {blocks.reshape({x.length(0), x.length(1) * s.list({block * block}), height, width})};
}

Values depth_to_space(Site& s) {
  const Value x = s.in();
  const int64_t block = s.integer("blocksize");
  const Value side = s.list({block});
  const Value depth = x.length(1) / s.list({block * block});
  const Value blocks = s.text("mode") == "CRD"
                           ? x.reshape({x.length(0), depth, side, side, x.lengths(2, 4)}).transpose({0, 1, 4, 2, 5, 3})
                           : x.reshape({x.length(0), side, side, depth, x.lengths(2, 4)}).transpose({0, 3, 4, 1, 5, 2});
  return {blocks.reshape({x.length(0), depth, x.lengths(2, 4) * side})};
}

Values flatten_by_reshape(Site& s) {
  const Value x = s.in();
  const int64_t axis = s.integer("axis") + (s.integer("axis") < 0 ? x.rank() : 0);
  const auto product = [&](int64_t first, int64_t end) {
    return first == end ? s.list({1}) : x.lengths(first, end).then("ReduceProd");
  };
  return {x.then("Reshape", {concat({product(0, axis), product(axis, x.rank())}, 0)}, {{"allowzero", 1}})};
}

Values tile_by_expand(Site& s) {
  const Value x = s.in();
  const Value lengths = x.shape();
  Dims axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) axes.push_back(2 * axis);
  const Value pairs = concat({s.in(1).unsqueeze({1}), lengths.unsqueeze({1})}, 1).reshape(Dims{2 * x.rank()});
  return {x.unsqueeze(axes).then("Expand", {pairs}).then("Reshape", {lengths * s.in(1)}, {{"allowzero", 1}})};
}

Values split_by_slices(Site& s) {
  const Value x = s.in();
  const Value axis = s.list({s.integer("axis")});
  const auto parts = static_cast<double>(s.node().outputs.size());
  const Value even = (x.length(s.integer("axis")) + (parts - 1)) / parts;
  Values slices;
  for (Value first = s.list({0}); slices.size() < s.node().outputs.size();) {
    const Value end = first + (s.in(1) ? s.in(1).then("Gather", {s.list({std::ssize(slices)})}) : even);
    slices.push_back(x.then("Slice", {std::exchange(first, end), end, axis}));
  }
  return slices;
}

/// For the modes that repeat the tensor's own values.
Values pad_by_gather(Site& s) {
  Value x = s.in();
  const std::string mode = s.text("mode");
  require(mode != "constant");
  const Dims axes = s.in(3) ? s.in(3).integers() : axes_between(0, x.rank());
  const auto known = s.in(1).fact().integers();
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (known && known->at(i) == 0 && known->at(i + axes.size()) == 0) continue;
    const auto pad = [&](int64_t at) { return s.in(1).then("Gather", {s.list({at})}); };
    // A negative pad cuts values off before any are repeated.
    const auto cut = [&](int64_t at) { return pad(at).then("Min", {s.list({0})}); };
    const Value whole = s.in().length(axes[i]);
    const Value length = whole + cut(i) + cut(i + std::ssize(axes));
    const Value last = length - 1;
    Value places = (pad(i) + whole + pad(i + std::ssize(axes))).count_up() - (pad(i) - cut(i));
    if (mode == "edge") places = places.then("Max", {s.list({0})}).then("Min", {last});
    if (mode == "wrap") places = places.then("Mod", {length});
    if (mode == "reflect")
      places = ((places + last).then("Mod", {(last * 2).then("Max", {s.list({1})})}) - last).then("Abs");
    x = x.then("Gather", {places - cut(i)}, {{"axis", axes[i]}});
  }
  return {x};
}

/// Column less row, for each cell of the last two axes.
Value diagonals_of(const Value& x) {
  const auto places = [&](int64_t axis) { return x.length(axis).count_up().cast(Element::Float32); };
  return places(-1) - places(-2).unsqueeze({1});
}

Values triangle_by_choice(Site& s) {
  const Value x = s.in();
  const Value edge = s.in(1) ? s.in(1).cast(Element::Float32) : s.scalar(Element::Float32, 0);
  const Value diagonals = diagonals_of(x);
  return {where(s.integer("upper") != 0 ? diagonals < edge : diagonals > edge, 0, x)};
}

Values reverse_sequences(Site& s) {
  const Value x = s.in();
  const int64_t time = s.integer("time_axis");
  const Value steps = x.length(time).count_up().cast(Element::Int32).along(x, time);
  const Value lengths = s.in(1).cast(Element::Int32).along(x, s.integer("batch_axis"));
  const Value places = where(steps < lengths, lengths - steps - 1, steps);
  return {x.then("GatherElements", {places.then("Expand", {x.shape()})}, {{"axis", time}})};
}

Values gather_by_offsets(Site& s) {
  const Value x = s.in();
  const int64_t depth = s.in(1).fixed_dim(-1);
  const int64_t batch = s.integer("batch_dims");
  require(batch <= 1);
  Value offsets =
      batch == 0 ? s.scalar(Element::Int64, 0) : x.length(0).count_up().unsqueeze(axes_between(1, s.in(1).rank()));
  for (int64_t i = 0; i < depth; ++i) {
    const Value length = x.length(batch + i);
    const Value place = s.in(1).slice(-1, i, i + 1);
    offsets = (offsets * length) + where(place < 0, place + length, place);
  }
  const Value rows = x.reshape({s.list({-1}), x.lengths(batch + depth, x.rank())});
  return {rows.then("Gather", {offsets.squeeze({-1})})};
}

Values affine_grid(Site& s) {
  const Value theta = s.in().wide();
  const int64_t axes = theta.fixed_dim(1);
  const auto column = [&](int64_t index) {
    return theta.slice(2, index, index + 1).squeeze({2}).unsqueeze(axes_between(1, axes + 1));
  };
  Value grid = column(axes);
  // The first coordinate runs along the last axis.
  for (int64_t i = 0; i < axes; ++i) {
    const Value length = s.in(1).then("Gather", {s.list({axes + 1 - i})}).cast(theta.type());
    const Value twice = length.count_up() * 2;
    // With aligned corners, ORT puts a single point at the far end.
    const Value span = s.integer("align_corners") != 0
                           ? 2 - ((((length - 1) * 2) - twice) / (length - 1).then("Max", {length.like(1)}))
                           : (twice + 1) / length;
    grid = grid + ((span - 1).along(grid, -2 - i) * column(i));
  }
  return {grid};
}

Values cache_by_scatter(Site& s) {
  const Value cache = s.in(0);
  const Value update = s.in(1);
  const int64_t axis = cache.axis(s.integer("axis"));
  Value places = update.length(axis).cast(Element::Int32).count_up().along(cache, axis);
  if (s.in(2)) places = places + s.in(2).cast(Element::Int32).along(cache, 0);
  if (s.text("mode") == "circular") places = places.then("Mod", {cache.length(axis).cast(Element::Int32)});
  return {cache.then("ScatterElements", {places.then("Expand", {update.shape()}), update}, {{"axis", axis}})};
}

Values drop_nothing(Site& s) {
  require(!s.in(2) || s.in(2).number() == 0);
  return {s.in(), s.scalar(Element::Float32, 1).then("Expand", {s.in().shape()}) > 0};
}

Values fill_by_expand(Site& s) {
  const Attribute* value = s.attribute("value");
  const auto given = value != nullptr && value->tensor ? value->tensor->values() : tensor_of(Element::Float32, {}, {0});
  require(given.has_value());
  return {s.constant({.type = given->type, .bytes = given->bytes}).then("Expand", {s.in()})};
}

}  // namespace

Rules layout_rules() {
  return {
      {"space-to-depth-by-transpose", "SpaceToDepth", space_to_depth},
      {"depth-to-space-by-transpose", "DepthToSpace", depth_to_space},
      {"flatten-by-reshape", "Flatten", flatten_by_reshape},
      {"tile-by-expand", "Tile", tile_by_expand},
      {"split-by-slices", "Split", split_by_slices},
      {"pad-by-gather", "Pad", pad_by_gather},
      {"trilu-by-choice", "Trilu", triangle_by_choice},
      {"eye-by-compare", "EyeLike",
       [](Site& s) -> Values { return {equal(diagonals_of(s.in()), static_cast<double>(s.integer("k")))}; }},
      {"reverse-by-gather", "ReverseSequence", reverse_sequences},
      {"gather-nd-by-offsets", "GatherND", gather_by_offsets},
      {"affine-grid-by-sums", "AffineGrid", affine_grid},
      {"cache-by-scatter", "TensorScatter", cache_by_scatter},
      {"optional-by-identity", "OptionalGetElement",
       [](Site& s) -> Values {
         require(s.in().type() != Element::Unknown);
         return {s.in()};
       }},
      {"dropout-by-identity", "Dropout", drop_nothing},
      {"fill-by-expand", "ConstantOfShape", fill_by_expand},
      {"cast-like-by-cast", "CastLike",
       [](Site& s) -> Values {
         return {
             s.in().then("Cast", {}, {{"to", static_cast<int>(s.in(1).type())}, {"saturate", s.integer("saturate")}})};
       }},
      {"shape-by-slice", "Shape",
       [](Site& s) -> Values {
         require(!s.node().attributes.empty());
         return {s.in().then("Shape").slice(0, s.integer("start"), s.integer("end", INT32_MAX))};
       }},
  };
}

}  // namespace whereran::rewrite::inline catalogue
