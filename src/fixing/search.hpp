#pragma once

#include "fixing/cpu_work.hpp"
#include "fixing/proof.hpp"

namespace whereran::fixing {

/// The model with some rewrites, and where ORT then puts its nodes.
struct Candidate {
  rewrite::Plan plan;
  /// The ids of the nodes whose rewrites are used.
  std::set<size_t> chosen;
  rewrite::Model model;
  Placements placements;
  /// Equal for equal models.
  size_t digest = 0;

  [[nodiscard]] bool is_exact() const;
  /// `chosen`, by rule.
  [[nodiscard]] std::map<std::string, std::set<size_t>> by_rule() const;
};

/// Looks for the form of a model that leaves the least on the CPU.
class RewriteSearch {
 public:
  /// `before` has the model's own placement for each of `workers`. Throws InputError.
  RewriteSearch(const std::string& path, Placements before, std::list<RuntimeWorker>& workers, ModelFiles& files,
                std::function<void(const std::string&)> on_status);

  using Placer = std::function<Placements(const Candidate&)>;
  /// If the first candidate is expected to leave nothing on the CPU, this places it, and the workers do not.
  void place_favourite_with(Placer placer) { place_favourite_ = std::move(placer); }

  /// Nothing if no form is placed better than the model itself. Each rewrite in it has passed its own test.
  std::optional<Candidate> best(bool allows_inexact);
  /// The same with inexact rewrites, but what happens to those does not count as a setback.
  std::optional<Candidate> preview_inexact();
  /// Nothing if it is then no better than the model itself.
  std::optional<Candidate> without(const Candidate& candidate, const std::set<size_t>& ids);
  /// Later searches leave these nodes alone. `why` follows "its rewrite".
  void rule_out(const Candidate& candidate, const std::set<size_t>& ids, const std::string& why);
  void rule_out_opset(int64_t opset) { bad_opsets_.insert(opset); }

  [[nodiscard]] const rewrite::Model& original() const { return original_; }
  /// Of the model with its functions inlined. The ids are those of its nodes.
  [[nodiscard]] const rewrite::Analysis& analysis() const { return *analysis_; }
  [[nodiscard]] const Placements& before() const { return before_; }
  [[nodiscard]] const std::set<size_t>& targets() const { return wishes_.targets; }
  /// Why a node's rewrite is not used. Empty if it has none.
  [[nodiscard]] std::string setback_of(size_t id) const { return setbacks_.contains(id) ? setbacks_.at(id) : ""; }
  [[nodiscard]] bool has_failed_tests() const { return !wishes_.banned.empty(); }
  /// As the model has it.
  Taken taken_alone(const rewrite::Node& node);

 private:
  Taken offer(const std::string& model);
  void learn_types();
  void target_dequantizers();
  bool add_targets(const Placements& placements);
  Placements ask_for_placements(const rewrite::Model& model);
  std::optional<Candidate> place(const rewrite::Plan& plan, std::set<size_t> chosen);
  std::optional<Candidate> choose(const rewrite::Plan& plan);
  bool passes_tests(const rewrite::Plan& plan);
  std::optional<Candidate> improve_on(const Placements& known);

  std::list<RuntimeWorker>& workers_;
  ModelFiles& files_;
  std::function<void(const std::string&)> on_status_;
  Placer place_favourite_;
  Placements before_;
  rewrite::Model original_;
  rewrite::Model inlined_;
  /// For each node of a function's body, the id of its call.
  std::map<size_t, size_t> calls_;
  rewrite::Inferred inferred_;
  std::unordered_map<std::string, Dims> seen_;
  std::optional<rewrite::Analysis> analysis_;
  std::optional<RewriteProver> prover_;
  rewrite::Offers offers_;
  rewrite::Wishes wishes_;
  std::set<std::string> added_kinds_;
  std::set<int64_t> bad_opsets_;
  std::map<size_t, std::string> setbacks_;
  /// By Candidate::digest.
  std::map<size_t, Placements> placed_;
};

}  // namespace whereran::fixing
