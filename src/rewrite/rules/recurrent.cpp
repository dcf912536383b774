#include "rewrite/rules/rule.hpp"

namespace whereran::rewrite::inline catalogue {
namespace {

/// Each step adds some 20 nodes.
constexpr int64_t kMostSteps = 128;

/// One direction of an RNN, a GRU or an LSTM.
class Direction {
 public:
  Direction(Site& s, int64_t index)
      : s_(s),
        op_(s.node().op),
        index_(index),
        size_(s.integer("hidden_size")),
        gates_(op_ == "LSTM"  ? 4
               : op_ == "GRU" ? 3
                              : 1) {
    activations_ = op_ == "RNN"   ? Strings{"Tanh"}
                   : op_ == "GRU" ? Strings{"Sigmoid", "Tanh"}
                                  : Strings{"Sigmoid", "Tanh", "Tanh"};
    if (const Attribute* given = s.node().attribute("activations")) {
      require(given->texts.size() >= activations_.size() * (index + 1));
      std::copy_n(given->texts.begin() + (index * std::ssize(activations_)), activations_.size(), activations_.begin());
    }
    for (const auto& name : activations_) require(is_one_of(name, {"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"}));
    require(size_ > 0);
    recurrence_ = own(2).transpose({1, 0});
    if (s.in(3)) bias_ = own(3).slice(0, gates_ * size_, INT32_MAX);
  }

  /// Gives the hidden state of each step, and leaves the last states in `hidden` and `cell`.
  Value run(const Value& x, bool is_reversed) {
    const int64_t steps = x.fixed_dim(0);
    require(steps > 0 && steps <= kMostSteps);
    Value given = x.then("MatMul", {own(1).transpose({1, 0})});
    if (s_.in(3)) given = given + own(3).slice(0, 0, gates_ * size_);
    const Value zeros = x.like(0).then("Expand", {concat({x.length(1), s_.list({size_})}, 0)});
    hidden = s_.in(5) ? own(5) : zeros;
    cell = s_.in(6) ? own(6) : zeros;
    const Value lengths = s_.in(4) ? s_.in(4).unsqueeze({1}) : Value();
    Values outputs(steps);
    for (int64_t done = 0; done < steps; ++done) {
      const int64_t step = is_reversed ? steps - 1 - done : done;
      const auto [next, next_cell] = advance(given.slice(0, step, step + 1).squeeze({0}));
      const Value is_live = lengths ? lengths > static_cast<double>(step) : Value();
      outputs[step] = (lengths ? where(is_live, next, 0) : next).unsqueeze({0, 1});
      hidden = lengths ? where(is_live, next, hidden) : next;
      cell = lengths ? where(is_live, next_cell, cell) : next_cell;
    }
    if (lengths) std::tie(hidden, cell) = std::pair(where(lengths > 0, hidden, 0), where(lengths > 0, cell, 0));
    return concat(outputs, 0);
  }

  Value hidden;
  Value cell;

 private:
  Value own(size_t slot) { return s_.in(slot).wide().slice(0, index_, index_ + 1).squeeze({0}); }
  [[nodiscard]] Value gate(const Value& all, int64_t which) const {
    return all.slice(-1, which * size_, (which + 1) * size_);
  }

  [[nodiscard]] Value activate(size_t which, Value x) const {
    if (s_.attribute("clip") != nullptr) x = x.then("Clip", {x.like(-s_.real("clip")), x.like(s_.real("clip"))});
    return x.then(activations_[which]);
  }

  std::pair<Value, Value> advance(const Value& given) {
    Value fed_back = hidden.then("MatMul", {recurrence_});
    if (bias_) fed_back = fed_back + bias_;
    const Value sums = given + fed_back;
    if (op_ == "RNN") return {activate(0, sums), cell};
    if (op_ == "GRU") return {gru_step(given, fed_back, sums), cell};
    const auto peeping = [&](int64_t which, const Value& seen) {
      return activate(0, s_.in(7) ? gate(sums, which) + (gate(own(7), which) * seen) : gate(sums, which));
    };
    const Value input = peeping(0, cell);
    const Value forget = s_.integer("input_forget") != 0 ? 1 - input : peeping(2, cell);
    const Value next = (forget * cell) + (input * activate(1, gate(sums, 3)));
    return {peeping(1, next) * next.then(activations_[2]), next};
  }

  Value gru_step(const Value& given, const Value& fed_back, const Value& sums) {
    const Value update = activate(0, gate(sums, 0));
    const Value reset = activate(0, gate(sums, 1));
    Value kept = reset * gate(fed_back, 2);
    if (s_.integer("linear_before_reset") == 0) {
      kept = (reset * hidden).then("MatMul", {gate(recurrence_, 2)});
      if (bias_) kept = kept + gate(bias_, 2);
    }
    return ((1 - update) * activate(1, gate(given, 2) + kept)) + (update * hidden);
  }

  Site& s_;
  std::string op_;
  int64_t index_;
  int64_t size_;
  int64_t gates_;
  Strings activations_;
  Value recurrence_;
  Value bias_;
};

Values unrolled(Site& s) {
  // ORT cannot run the other layout, so nothing could prove its rewrite.
  require(s.integer("layout") == 0);
  const Value x = s.in().wide();
  const std::string direction = s.text("direction");
  std::array<Values, 3> parts;
  for (int64_t index = 0; index < (direction == "bidirectional" ? 2 : 1); ++index) {
    Direction own(s, index);
    parts[0].push_back(own.run(x, index == 1 || direction == "reverse"));
    parts[1].push_back(own.hidden.unsqueeze({0}));
    parts[2].push_back(own.cell.unsqueeze({0}));
  }
  return {concat(parts[0], 1), concat(parts[1], 0), concat(parts[2], 0)};
}

}  // namespace

Rules recurrent_rules() { return {{"recurrence-unrolled", "GRU LSTM RNN", unrolled}}; }

}  // namespace whereran::rewrite::inline catalogue
