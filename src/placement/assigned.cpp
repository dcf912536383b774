#include "placement/assigned.hpp"

#include <set>

namespace whereran::placement {
namespace {

/// The tensors inside an operator that ORT has replaced by its definition start with this, and then its name.
constexpr std::string_view kInlinedPrefix = "_inlfunc_";

bool is_half(Element type) { return type == Element::Float16 || type == Element::BFloat16; }

bool has_half_precision(const model::Graph& model) {
  return std::ranges::any_of(model.values, is_half, &model::Value::type) ||
         std::ranges::any_of(model.nodes, is_half, &model::Node::cast_type);
}

/// Basic optimisation may fuse these away, or remove them.
bool may_vanish(std::string_view op) {
  return op::is_bookkeeping(op) || is_one_of(op, {"BatchNormalization", "DequantizeLinear", "Dropout", "Erf", "If",
                                                  "QuantizeLinear", "MatMul", "ReduceMean", "Relu", "Tanh"});
}

class Matcher {
 public:
  Matcher(model::Graph graph, const AssignmentRecord& record)
      : graph_(std::move(graph)),
        assigned_(record.assigned),
        may_omit_cast_nodes_(record.omits_cast_nodes && has_half_precision(graph_)),
        entry_of_(graph_.nodes.size()) {
    for (size_t group = 0; group < assigned_.size(); ++group) {
      const Assignment& assignment = assigned_[group];
      for (size_t i = 0; i < assignment.ops.size(); ++i) {
        entries_.push_back({assignment.ops[i], assignment.nodes[i], group});
        ops_.insert(assignment.ops[i]);
      }
    }
  }

  void match_names(const model::Skeleton& skeleton) {
    std::map<std::pair<std::string, std::string>, std::vector<size_t>> named;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (!entries_[i].name.empty()) named[{entries_[i].op, entries_[i].name}].push_back(i);
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const model::Node& node = graph_.nodes[i];
      const auto found = named.find({node.op, skeleton.original_name(node.name)});
      if (found == named.end()) continue;
      // A node can be recorded again when ORT partitions once more, after it has inlined a function.
      for (const size_t entry : found->second) entries_[entry].is_repeat = true;
      const auto is_free = [&](size_t entry) { return !entries_[entry].is_matched; };
      if (const auto entry = std::ranges::find_if(found->second, is_free); entry != found->second.end())
        pair(i, *entry);
    }
  }

  /// For nodes with no name, or with one that ORT made up. The CPU gets those that are likeliest to be shape work,
  /// but only as far as the record has CPU nodes of that operator.
  void match_operators() {
    std::map<std::string, std::vector<size_t>> entries;
    std::map<std::string, std::vector<size_t>> nodes;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (!entries_[i].is_matched && !entries_[i].is_repeat) entries[entries_[i].op].push_back(i);
    }
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (!entry_of_[i] && !is_inserted_cast(graph_.nodes[i])) nodes[graph_.nodes[i].op].push_back(i);
    }
    const std::vector<bool> from_shapes = made_from_shapes();
    for (auto& [op, waiting] : nodes) {
      std::vector<size_t>& free = entries[op];
      const auto on_device = std::ranges::stable_partition(free, [&](size_t entry) { return is_on_cpu(entry); });
      const bool has_unlisted =
          waiting.size() > free.size() && std::ranges::any_of(assigned_, &Assignment::has_the_rest);
      const bool is_mixed = (!on_device.empty() || has_unlisted) && on_device.size() < free.size();
      std::ranges::stable_sort(waiting, std::greater(), [&](size_t node) {
        const model::Value* output = graph_.output_of(graph_.nodes[node], 0);
        const bool is_index = output != nullptr && is_index_type(output->type);
        return std::pair(is_mixed && from_shapes[node], is_mixed && is_index);
      });
      for (size_t i = 0; i < std::min(waiting.size(), free.size()); ++i) {
        pair(waiting[i], free[i]);
        entries_[free[i]].is_inferred = is_mixed;
      }
    }
  }

  /// Gives edges to two kinds of node that are often on the CPU, and that a CPU session does not have.
  void restore_nodes(const model::Graph& model) {
    std::map<std::string_view, const model::Node*> casts;
    for (const model::Node& node : model.nodes) {
      if (node.op == "Cast") casts[node.name] = &node;
    }
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Entry& entry = entries_[i];
      if (entry.is_matched || entry.is_repeat || !is_on_cpu(i)) continue;
      // As ORT moves a Transpose past a Shape, it adds a Gather that reorders that shape.
      if (entry.op == "Gather" && (entry.name == "Gather" || entry.name.starts_with("Gather_token_"))) {
        restore(i, add_value({.type = Element::Int64, .source = Source::Constant}), {.type = Element::Int64});
      }
      // The CPU merges a cast to float16 with its own cast back.
      const auto cast = entry.op == "Cast" ? casts.find(entry.name) : casts.end();
      const model::Value* own = cast == casts.end() ? nullptr : model.input_of(*cast->second, 0);
      const model::Value* input = own == nullptr ? nullptr : graph_.find_value(own->name);
      if (input == nullptr || cast->second->outputs.size() != 1 || cast->second->outputs[0] == model::kOmitted)
        continue;
      restore(i, static_cast<size_t>(input - graph_.values.data()),
              {.type = folded_type(*cast->second),
               .is_model_output = model.values[cast->second->outputs[0]].is_model_output});
    }
  }

  /// Returns whether that leaves a doubt: a float16 node that is not in the record may as well be on the CPU.
  bool give_out_the_rest() {
    const auto rest = std::ranges::find_if(assigned_, &Assignment::has_the_rest);
    if (rest == assigned_.end()) return false;
    const auto is_constant = [&](size_t input) {
      return input == model::kOmitted || graph_.values[input].source == Source::Constant;
    };
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const model::Node& node = graph_.nodes[i];
      if (entry_of_[i] || is_inserted_cast(node) || std::ranges::all_of(node.inputs, is_constant)) continue;
      entries_.push_back({.op = node.op, .group = static_cast<size_t>(rest - assigned_.begin()), .is_inferred = true});
      pair(i, entries_.size() - 1);
    }
    return may_omit_cast_nodes_;
  }

  Joined join(EdgesFrom source) {
    std::vector<size_t> left_out;
    std::vector<size_t> absent;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (entry_of_[i]) continue;
      const bool is_left_out =
          may_omit_cast_nodes_ && source == EdgesFrom::CpuSession && was_cast_for_cpu(graph_.nodes[i]);
      (is_left_out ? left_out : absent).push_back(i);
    }
    std::string doubt;
    const bool may_have_left_out = source == EdgesFrom::File && may_omit_cast_nodes_;
    for (const size_t node : absent) {
      if (may_have_left_out && !may_vanish(graph_.nodes[node].op)) doubt = graph_.nodes[node].op;
      bypass(graph_.nodes[node]);
    }
    Joined joined = joined_with(left_out);
    const auto is_in_doubt = [](const PlacedNode& node) {
      return node.provider == kCpu && (node.inferred || node.outputs.empty());
    };
    if (std::ranges::any_of(joined.placed.nodes, is_in_doubt)) joined.placed.detail = Detail::Rough;
    if (!doubt.empty())
      joined.placed.conflict =
          fmt("ORT's record leaves out a {} node, as it does one that it casts for the CPU", doubt);
    return joined;
  }

 private:
  struct Entry {
    std::string op;
    std::string name;
    size_t group = 0;
    bool is_matched = false;
    bool is_repeat = false;
    bool is_inferred = false;
  };

  static bool is_inserted_cast(const model::Node& node) {
    return node.op == "Cast" && node.name.starts_with(op::kCastPrefix);
  }

  [[nodiscard]] bool is_on_cpu(size_t entry) const { return assigned_[entries_[entry].group].provider == kCpu; }

  void pair(size_t node, size_t entry) {
    entry_of_[node] = entry;
    entries_[entry].is_matched = true;
    entries_[entry].name = graph_.nodes[node].name;
  }

  size_t add_value(model::Value value) {
    graph_.values.push_back(std::move(value));
    return graph_.values.size() - 1;
  }

  void restore(size_t entry, size_t input, model::Value output) {
    output.producer = graph_.nodes.size();
    graph_.values[input].consumers.push_back(output.producer);
    model::Node& node = graph_.nodes.emplace_back(entries_[entry].name, entries_[entry].op);
    node.inputs.push_back(input);
    node.outputs.push_back(add_value(output));
    entry_of_.emplace_back();
    pair(output.producer, entry);
  }

  [[nodiscard]] std::vector<bool> made_from_shapes() const {
    std::vector<bool> from_shapes(graph_.nodes.size());
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const model::Node& node = graph_.nodes[i];
      from_shapes[i] =
          op::reads_only_shape(node.op) || std::ranges::all_of(node.inputs, [&](size_t input) {
            if (input == model::kOmitted || graph_.values[input].source == Source::Constant) return true;
            return graph_.values[input].producer != model::kOmitted && from_shapes[graph_.values[input].producer];
          });
    }
    return from_shapes;
  }

  /// The CPU runs it only through casts. Transposes are the exception that a provider's own layout cancels out, and
  /// so are the parts of an operator that a provider took whole.
  [[nodiscard]] bool was_cast_for_cpu(const model::Node& node) const {
    bool was_cast = false;
    for (const auto* edges : {&node.inputs, &node.outputs}) {
      for (const size_t edge : *edges) {
        const std::string_view name = edge == model::kOmitted ? std::string_view() : graph_.values[edge].name;
        const auto whole = between(name, kInlinedPrefix, "_");
        if (whole && ops_.contains(std::string(*whole))) return false;
        was_cast |= name.starts_with(op::kCastPrefix);
      }
    }
    return was_cast && !is_inserted_cast(node) && node.op != "Transpose";
  }

  /// For a node that the application's graph does not have: it was folded into a constant, or passed its input on.
  void bypass(const model::Node& node) {
    const auto is_computed = [&](size_t input) {
      return input != model::kOmitted && graph_.values[input].source != Source::Constant;
    };
    const auto passed = std::ranges::find_if(node.inputs, is_computed);
    const bool is_folded = passed == node.inputs.end() || op::reads_only_shape(node.op);
    for (const size_t output : node.outputs) {
      if (output == model::kOmitted) continue;
      model::Value& value = graph_.values[output];
      if (is_folded) {
        value.source = Source::Constant;
        if (value.type == Element::Unknown) value.type = folded_type(node);
        continue;
      }
      graph_.values[*passed].is_model_output |= value.is_model_output;
      std::erase(graph_.values[*passed].consumers, static_cast<size_t>(&node - graph_.nodes.data()));
      for (const size_t reader : value.consumers) {
        std::ranges::replace(graph_.nodes[reader].inputs, output, *passed);
        graph_.values[*passed].consumers.push_back(reader);
      }
    }
  }

  [[nodiscard]] Element folded_type(const model::Node& node) const {
    if (op::reads_only_shape(node.op)) return Element::Int64;
    if (node.op == "Cast") return node.cast_type();
    const model::Value* first = graph_.input_of(node, 0);
    return first != nullptr ? first->type : Element::Unknown;
  }

  Joined joined_with(const std::vector<size_t>& left_out) {
    Joined joined;
    std::vector<std::optional<size_t>> node_of(entries_.size());
    for (size_t node = 0; node < entry_of_.size(); ++node) {
      if (const auto entry = entry_of_[node]) node_of[*entry] = node;
    }
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Entry& entry = entries_[i];
      const std::string& provider = assigned_[entry.group].provider;
      const std::optional<size_t> node = node_of[i];
      const bool continues = i > 0 && entries_[i - 1].group == entry.group;
      if (compiles(provider)) {
        if (!continues) add_partition(joined, provider);
        joined.placed.nodes.back().members.push_back(entry.name);
        if (node) joined.parts.back().push_back(*node);
      } else if (node || !entry.is_repeat) {
        const model::Node bare{.name = entry.name, .op = entry.op};
        joined.placed.nodes.emplace_back(place(node ? graph_.nodes[*node] : bare, provider, {})).inferred =
            entry.is_inferred;
        joined.parts.push_back(node ? std::vector{*node} : std::vector<size_t>{});
      }
    }
    for (const size_t node : left_out) {
      joined.placed.nodes.emplace_back(place(graph_.nodes[node], std::string(kCpu), {})).inferred = true;
      joined.parts.push_back({node});
    }
    for (size_t i = 0; i < joined.parts.size(); ++i) {
      PlacedNode& node = joined.placed.nodes[i];
      if (node.is_partition) node = make_partition(graph_, node, joined.parts[i]);
      node.has_body |= is_one_of(node.op, {"If", "Loop", "Scan"});
    }
    joined.graph = std::move(graph_);
    return joined;
  }

  void add_partition(Joined& joined, const std::string& provider) {
    joined.placed.nodes.push_back({.name = fmt("{} partition {}", provider, ++partitions_[provider]),
                                   .op = "Partition",
                                   .provider = provider,
                                   .is_partition = true});
    joined.parts.emplace_back();
  }

  model::Graph graph_;
  const std::vector<Assignment>& assigned_;
  bool may_omit_cast_nodes_;
  std::vector<Entry> entries_;
  std::set<std::string> ops_;
  std::vector<std::optional<size_t>> entry_of_;
  std::map<std::string, size_t> partitions_;
};

}  // namespace

PlacedGraph bare_graph(const AssignmentRecord& record) {
  PlacedGraph graph = Matcher({}, record).join(EdgesFrom::File).placed;
  graph.detail = needs_no_edges(record, nullptr) ? Detail::Whole : Detail::Bare;
  for (const Assignment& assignment : record.assigned) {
    if (assignment.has_the_rest)
      graph.conflict = fmt("before 1.31, ORT's record leaves out most of the nodes on {}", assignment.provider);
  }
  return graph;
}

bool needs_no_edges(const AssignmentRecord& record, const model::Graph* model) {
  const auto is_on_device = [](const Assignment& group) { return !runs_on_cpu(group.provider) && !group.has_the_rest; };
  return !record.assigned.empty() && std::ranges::all_of(record.assigned, is_on_device) &&
         (!record.omits_cast_nodes || (model != nullptr && !has_half_precision(*model)));
}

bool places_alike(const std::vector<Assignment>& one, const std::vector<Assignment>& other) {
  const auto tally = [](const std::vector<Assignment>& assigned) {
    std::map<std::pair<std::string, std::string>, size_t> counts;
    for (const Assignment& assignment : assigned) {
      for (const auto& op : assignment.ops) ++counts[{assignment.provider, op}];
    }
    return counts;
  };
  return tally(one) == tally(other);
}

Joined join_assigned(model::Graph graph, EdgesFrom source, const model::OnnxModel& model,
                     const AssignmentRecord& record) {
  Matcher matcher(std::move(graph), record);
  matcher.match_names(model.skeleton);
  matcher.restore_nodes(model.graph);
  matcher.match_operators();
  const bool is_in_doubt = matcher.give_out_the_rest();
  Joined joined = matcher.join(source);
  if (is_in_doubt) joined.placed.detail = Detail::Bare;
  return joined;
}

}  // namespace whereran::placement
