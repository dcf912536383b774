#pragma once

#include <list>

#include "fixing/runtime_worker.hpp"
#include "rewrite/plan.hpp"

namespace whereran::fixing {

/// Tests what plans make of a model's nodes, each alone against its node.
class RewriteProver {
 public:
  /// `seen` has the shapes that tensors had in a run. All of these must outlive this.
  RewriteProver(const rewrite::Analysis& analysis, const std::unordered_map<std::string, Dims>& seen,
                std::list<RuntimeWorker>& workers, ModelFiles& files)
      : analysis_(analysis), seen_(seen), workers_(workers), files_(files) {}

  /// For each of these nodes whose test fails: how. Nothing that has passed is tested again.
  std::map<size_t, std::string> faults(const rewrite::Plan& plan, const std::set<size_t>& ids);

 private:
  struct Test {
    size_t id = 0;
    /// What the node becomes, and the same for every node of its kind.
    std::string form;
    std::string kind;
    protocol::Question question;
    uint64_t bytes = 0;
  };

  [[nodiscard]] Test prepare(const rewrite::Plan& plan, size_t id) const;
  void run(std::span<Test> tests, std::map<size_t, std::string>& faults);

  const rewrite::Analysis& analysis_;
  const std::unordered_map<std::string, Dims>& seen_;
  std::list<RuntimeWorker>& workers_;
  ModelFiles& files_;
  std::string model_file_;
  std::set<std::pair<size_t, std::string>> passed_;
  /// By kind: the fault on edge values or on the provider, or nothing.
  Options thorough_;
};

/// Compares whole models with the original, on the CPU and in a worker of its own, while the caller goes on.
class WholeComparer {
 public:
  /// `checked` and `files` must outlive this.
  WholeComparer(const SessionEvidence& checked, ModelFiles& files, const os::Context& context,
                std::function<void()> on_life);

  /// The original is run once, ahead of the first comparison.
  void run_original();
  void begin(const rewrite::Model& fixed, bool is_exact);
  /// Of the last comparison that was begun. Empty if the CPU cannot run the original.
  const std::vector<ShapeComparison>& result();

 private:
  ModelFiles& files_;
  RuntimeWorker worker_;
  std::string original_;
  std::optional<std::vector<ShapeComparison>> result_;
};

}  // namespace whereran::fixing
