#pragma once

#include <functional>

#include "model/edit/changed_model.hpp"
#include "worker/steps/survey.hpp"

namespace whereran::worker::inline steps {

/// A change with which a provider took one kind of node alone.
struct Cure {
  /// Index into PlacedGraph::probes.
  size_t probe = 0;
  /// The node as it was taken, unless the change is an option.
  model::LoneNode taken;
  /// The model's nodes of that kind, by name, changed in the same way.
  std::map<std::string, model::NodeChange> nodes;
};

/// Whether the provider takes a node alone.
using AskAlone = std::function<bool(const model::LoneNode&)>;

/// Places the whole model with each cure, and adds the outcome to its probe. Of the opsets that take some node, it
/// finds the one that leaves least on the CPU, and gives that to each probe whose node it takes. A model that is
/// placed better is also run, if there are `outputs` to hold it to.
void try_on_whole_model(const TestedModel& tested, Survey& survey, const std::vector<Cure>& cures,
                        const std::vector<model::Tensor>& outputs, const AskAlone& is_taken);

}  // namespace whereran::worker::inline steps
