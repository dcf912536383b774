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
  std::set<std::pair<size_t, std::string>> passed_;
  /// By kind: the fault on edge values or on the provider, or nothing.
  Options thorough_;
};

}  // namespace whereran::fixing
