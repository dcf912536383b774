#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "rewrite/facts.hpp"

namespace whereran::rewrite {

/// The tensors of one graph or body, by name. It falls back on the graph around it.
class Scope {
 public:
  struct Entry {
    Fact fact;
    /// Both are null for an input.
    const Node* producer = nullptr;
    const Weight* weight = nullptr;
    /// Those in bodies too.
    std::vector<const Node*> readers;
    bool is_output = false;
    bool is_in_body = false;
  };

  Scope() = default;
  explicit Scope(const Scope* outer) : outer_(outer) {}

  /// Null if there is none.
  [[nodiscard]] const Entry* find(const std::string& name) const;
  /// An empty one if there is none.
  [[nodiscard]] const Fact& fact(const std::string& name) const;
  [[nodiscard]] std::vector<Fact> facts(const Strings& names) const;
  Entry& own(const std::string& name) { return entries_[name]; }

 private:
  const Scope* outer_ = nullptr;
  std::unordered_map<std::string, Entry> entries_;
};

/// The types and shapes that a runtime has found, by the tensor's name.
using Inferred = std::unordered_map<std::string, Declaration>;

/// What is known of each tensor of a model, which must outlive this and stay as it is.
class Analysis {
 public:
  struct Place {
    const Node* node;
    const Scope* scope;
  };

  Analysis(const Model& model, const Inferred& inferred);
  Analysis(Analysis&&) = delete;

  [[nodiscard]] const Model& model() const { return model_; }
  /// Each node, in order, with those of its bodies behind it.
  [[nodiscard]] const std::vector<Place>& places() const { return places_; }
  [[nodiscard]] const Place& place_of(size_t id) const { return places_[positions_.at(id)]; }
  [[nodiscard]] size_t position_of(const Node& node) const { return positions_.at(node.id); }
  /// Whether a tensor or a node is called that.
  [[nodiscard]] bool has_name(const std::string& name) const { return names_.contains(name); }

 private:
  void study(const Graph& graph, const Scope* outer);
  void learn(const std::string& name, Fact& fact) const;

  const Model& model_;
  const Inferred& inferred_;
  std::deque<Scope> scopes_;
  std::vector<Place> places_;
  std::unordered_map<size_t, size_t> positions_;
  std::unordered_set<std::string> names_;
  /// Sibling bodies may each have a tensor of one name.
  std::unordered_set<std::string> reused_;
};

}  // namespace whereran::rewrite
