#include <cfloat>

#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

constexpr double kLargestHalf = 65504;

/// [batch, heads, tokens, size]
Value by_heads(const Value& x, int64_t heads) {
  if (x.rank() == 4) return x;
  require(heads > 0);
  return x.reshape({x.site().list({0, 0, heads}), x.length(2) / static_cast<double>(heads)}).transpose({0, 2, 1, 3});
}

Value repeated(const Value& x, int64_t times) {
  if (times == 1) return x;
  const Value copies = x.unsqueeze({2}).then("Expand", {x.site().list({1, 1, times, 1, 1})});
  return copies.reshape({x.site().list({0}), x.length(1) * static_cast<double>(times), x.lengths(2, 4)});
}

/// The scores with each mask applied.
Value masked(Site& s, Value scores, const Value& queries, const Value& keys) {
  const double hidden = -FLT_MAX;
  const Value places = keys.count_up().cast(Element::Float32);
  if (Value mask = s.in(3)) {
    const bool is_bool = mask.type() == Element::Bool;
    const bool is_half = mask.type() == Element::Float16;
    mask = is_bool ? where(mask, scores.like(0), hidden) : mask.cast(scores.type());
    if (is_half) mask = where(mask < 1 - kLargestHalf, hidden, mask);
    if (s.in(6)) {
      const Value widths = concat({s.list(Dims((2 * mask.rank()) - 1, 0)), keys - s.in(3).length(-1)}, 0);
      mask = mask.then("Pad", {widths, mask.like(hidden)});
    }
    scores = scores + mask;
  }
  if (s.integer("is_causal") != 0) {
    // The specification and ORT differ on where the diagonal then lies.
    require(!s.in(6));
    const Value own = s.in(4) ? queries.count_up() + s.in(4).length(2) : queries.count_up();
    scores = where(places > own.cast(Element::Float32).unsqueeze({1}), hidden, scores);
  }
  return s.in(6) ? where(places < s.in(6).cast(Element::Float32).reshape(Dims{-1, 1, 1, 1}), scores, hidden) : scores;
}

/// A row in which every key is masked gets no share of any value. ORT takes the lowest float for a mask too.
Value shares_of(Site& s, const Value& scores) {
  if (!s.in(3) && !s.in(6)) return scores.then("Softmax", {}, {{"axis", -1}});
  const Value shares = scores.then("Max", {scores.like(-FLT_MAX)}).then("Softmax", {}, {{"axis", -1}});
  const Value peaks = scores.reduce("ReduceMax", {-1});
  return where(peaks < -0.99 * FLT_MAX, 0, shares);
}

Values attention(Site& s) {
  const bool is_flat = s.in().rank() == 3;
  const int64_t heads = is_flat ? s.integer("q_num_heads") : s.in(0).fixed_dim(1);
  const int64_t shared = is_flat ? s.integer("kv_num_heads") : s.in(1).fixed_dim(1);
  require(shared > 0 && heads % shared == 0);
  const auto with_past = [&](size_t slot) {
    const Value own = by_heads(s.in(slot), shared);
    return s.in(slot + 3) ? concat({s.in(slot + 3), own}, 2) : own;
  };
  const Value queries = by_heads(s.in(0), heads).wide();
  const Value keys = with_past(1);
  const Value values = with_past(2);
  const Value size = s.in().length(-1) / static_cast<double>(is_flat ? heads : 1);
  const Value scale =
      s.attribute("scale") != nullptr ? queries.like(s.real("scale")) : 1 / size.cast(queries.type()).then("Sqrt");
  const Value plain = (queries * scale).then("MatMul", {repeated(keys.wide(), heads / shared).transpose({0, 1, 3, 2})});
  const double cap = s.real("softcap");
  const Value capped = cap > 0 ? (plain / cap).then("Tanh") * cap : plain;
  const Value scores = masked(s, capped, queries.length(2), keys.length(2));
  const Value shares = shares_of(s, scores);
  const Value result = shares.then("MatMul", {repeated(values.wide(), heads / shared)});
  const int64_t mode = s.integer("qk_matmul_output_mode");
  require(mode >= 0 && mode < 4);
  const auto flat = [&] {
    const Value width = s.in(2).length(2) * s.list({heads / shared});
    return result.transpose({0, 2, 1, 3}).reshape({s.list({0, 0}), width});
  };
  return {is_flat ? flat() : result, keys, values, std::array{plain, capped, scores, shares}.at(mode)};
}

Values rotary_embedding(Site& s) {
  const bool is_flat = s.in().rank() == 3;
  const Value heads = s.list({s.integer("num_heads")});
  const Value x = is_flat ? s.in().wide().reshape({s.list({0, 0}), heads, s.in().length(2) / heads}) : s.in().wide();
  const auto table = [&](size_t slot) {
    return (s.in(3) ? s.in(slot).then("Gather", {s.in(3)}) : s.in(slot)).wide().unsqueeze({is_flat ? 2 : 1});
  };
  const int64_t half = s.in(1).fixed_dim(-1);
  const bool is_interleaved = s.integer("interleaved") != 0;
  const Value first = is_interleaved ? x.slice(3, 0, 2 * half, 2) : x.slice(3, 0, half);
  const Value second = is_interleaved ? x.slice(3, 1, 2 * half, 2) : x.slice(3, half, 2 * half);
  const Value cosines = table(1);
  const Value sines = table(2);
  const Value real = (cosines * first) - (sines * second);
  const Value imaginary = (sines * first) + (cosines * second);
  Value turned = is_interleaved
                     ? concat({real.unsqueeze({4}), imaginary.unsqueeze({4})}, 4).reshape(Dims{0, 0, 0, 2 * half})
                     : concat({real, imaginary}, 3);
  if (s.integer("rotary_embedding_dim") != 0) turned = concat({turned, x.slice(3, 2 * half, INT32_MAX)}, 3);
  return {is_flat ? turned.reshape({s.list({0, 0}), s.in().length(2)}) : turned};
}

}  // namespace

Rules attention_rules() {
  return {{"attention-by-matmul", "Attention", attention}, {"rotary-by-slices", "RotaryEmbedding", rotary_embedding}};
}

}  // namespace whereran::rewrite::inline catalogue
