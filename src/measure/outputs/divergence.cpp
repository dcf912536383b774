#include "measure/outputs/divergence.hpp"

namespace whereran::measure::inline outputs {
namespace {

constexpr int kMostRounds = 40;

class Searcher {
 public:
  explicit Searcher(const DivergenceSearch& search) : search_(search), graph_(search.graph), target_(search.output) {
    known_[target_] = {.is_compared = true, .differs = true, .is_not_finite = search.follows_non_finite};
    for (const model::Node& node : graph_.nodes) {
      // A node's name may itself hold slashes.
      for (size_t end = 0; (end = node.subgraph.find('/', end + 1)) != std::string::npos;) {
        std::vector<size_t>& inputs = captured_[node.subgraph.substr(0, end)];
        inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
      }
    }
  }

  Divergence run() {
    for (int round = 0; round < kMostRounds; ++round) {
      move_back();
      const std::vector<size_t> open = unknowns();
      if (open.empty()) return {graph_.values[target_].producer, used_fused_};
      std::vector<size_t> probes = choose(open);
      probes.push_back(target_);
      const auto looks = search_.expose(probes);
      if (!looks) return {};
      probes.pop_back();
      if (is_wrong(looks->back()) || (search_.follows_non_finite && looks->back().is_not_finite)) {
        for (size_t i = 0; i < probes.size(); ++i) known_[probes[i]] = (*looks)[i];
        used_fused_ |= std::ranges::any_of(probes, [&](size_t value) { return !search_.survives[value]; });
        std::erase_if(hiders_, [&](size_t value) { return known_.contains(value); });
      } else if (probes.size() == 1) {
        return {graph_.values[probes[0]].producer, true, true};
      } else {
        hiders_ = probes;
      }
    }
    return {};
  }

 private:
  /// Read out as float16, an overflow shows on the CPU too. So it is traced on the side under test alone.
  [[nodiscard]] bool is_wrong(const Look& look) const {
    return look.differs || (search_.follows_non_finite && look.has_overflowed);
  }

  /// With what its node's bodies take from outside. Only values that the main graph's earlier nodes make.
  [[nodiscard]] std::vector<size_t> inputs_of(size_t value) const {
    const size_t producer = graph_.values[value].producer;
    std::vector<size_t> inputs = graph_.nodes[producer].inputs;
    if (const auto more = captured_.find(graph_.nodes[producer].name); more != captured_.end())
      inputs.insert(inputs.end(), more->second.begin(), more->second.end());
    std::erase_if(inputs, [&](size_t input) {
      return input == model::kOmitted || graph_.values[input].producer >= producer ||
             !graph_.nodes[graph_.values[input].producer].subgraph.empty();
    });
    return inputs;
  }

  /// What these values are computed from, in the model's order. The walk does not go behind one that `stops`.
  [[nodiscard]] std::vector<size_t> ancestors(std::vector<size_t> pending,
                                              const std::function<bool(size_t)>& stops) const {
    std::vector<bool> is_seen(graph_.values.size());
    std::vector<size_t> found;
    while (!pending.empty()) {
      const size_t value = pending.back();
      pending.pop_back();
      for (const size_t input : inputs_of(value)) {
        if (is_seen[input]) continue;
        is_seen[input] = true;
        found.push_back(input);
        if (!stops(input)) pending.push_back(input);
      }
    }
    std::ranges::sort(found, {}, [&](size_t value) { return std::pair(graph_.values[value].producer, value); });
    return found;
  }

  [[nodiscard]] Look look_at(size_t value) const { return known_.contains(value) ? known_.at(value) : Look{}; }

  void move_back() {
    const auto behind = ancestors({target_}, [](size_t) { return false; });
    const auto wrong = std::ranges::find_if(behind, [&](size_t value) { return is_wrong(look_at(value)); });
    const size_t before = target_;
    if (wrong != behind.end()) target_ = *wrong;
    while (search_.follows_non_finite && known_.at(target_).is_not_finite) {
      const auto inputs = inputs_of(target_);
      const auto input = std::ranges::find_if(inputs, [&](size_t value) { return look_at(value).is_not_finite; });
      if (input == inputs.end()) break;
      target_ = *input;
    }
    if (target_ != before) hiders_.clear();
  }

  /// What lies behind a right tensor is taken to be right. The target's own inputs are looked at whatever happens.
  [[nodiscard]] std::vector<size_t> unknowns() const {
    std::vector<size_t> right;
    for (const auto& [value, look] : known_) {
      if (look.is_compared && !is_wrong(look) && !(search_.follows_non_finite && look.is_not_finite))
        right.push_back(value);
    }
    std::vector<bool> is_cleared(graph_.values.size());
    for (const size_t value : ancestors(right, [](size_t) { return false; })) is_cleared[value] = true;
    const auto is_settled = [&](size_t value) { return known_.contains(value) || !search_.is_shared[value]; };
    std::vector<size_t> open =
        ancestors({target_}, [&](size_t value) { return look_at(value).is_compared || is_cleared[value]; });
    std::erase_if(open, [&](size_t value) { return is_settled(value) || is_cleared[value]; });
    if (!open.empty()) return open;
    open = ancestors({target_}, [&](size_t value) { return look_at(value).is_compared || !is_settled(value); });
    std::erase_if(open, is_settled);
    return open;
  }

  /// Evenly spaced, within the budget. Tensors that outlive fusion come first, because reading those changes least.
  [[nodiscard]] std::vector<size_t> choose(std::vector<size_t> open) const {
    if (!hiders_.empty()) return {hiders_.begin(), hiders_.begin() + ((std::ssize(hiders_) + 1) / 2)};
    const auto is_fused = [&](size_t value) { return !search_.survives[value]; };
    if (!std::ranges::all_of(open, is_fused)) std::erase_if(open, is_fused);
    for (size_t count = open.size();; count = count * 3 / 4) {
      std::vector<size_t> probes;
      double bytes = 0;
      for (size_t i = 0; i < count; ++i)
        bytes += search_.bytes[probes.emplace_back(open[((2 * i) + 1) * open.size() / (2 * count)])];
      if (count == 1 || bytes <= search_.budget_bytes) return probes;
    }
  }

  const DivergenceSearch& search_;
  const model::Graph& graph_;
  /// The earliest value that is known to be wrong.
  size_t target_;
  std::unordered_map<size_t, Look> known_;
  /// By the name of the node that holds a body.
  std::unordered_map<std::string, std::vector<size_t>> captured_;
  /// With all of these read out, the target was right.
  std::vector<size_t> hiders_;
  bool used_fused_ = false;
};

}  // namespace

Divergence find_divergence(const DivergenceSearch& search) {
  return search.graph.values[search.output].producer == model::kOmitted ? Divergence{} : Searcher(search).run();
}

}  // namespace whereran::measure::inline outputs
