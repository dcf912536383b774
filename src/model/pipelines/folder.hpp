#pragma once

#include "evidence/pipeline.hpp"
#include "evidence/request.hpp"
#include "model/graph.hpp"

namespace whereran::model::inline pipelines {

struct FolderPart {
  std::string name;
  std::string path;
  /// Nothing for an .ort model, whose inputs only ORT can read.
  std::optional<Graph> graph;
  /// One for each set of shapes.
  std::vector<InputRequest> inputs;
  int runs = 1;
};

struct ModelFolder {
  /// Its parts are left to the caller, who knows their sessions.
  Pipeline pipeline;
  std::vector<FolderPart> parts;
};

/// The models in a folder and in those directly below it, by their names as parts. Throws InputError if there are none.
std::map<std::string, std::string> list_models(const std::string& folder);

/// The data sets, or the one file, that a folder of inputs or outputs has for a part. Empty if it has none.
Strings data_of_part(const std::string& folder, const std::string& name, const std::string& model);

/// Gives each model what it has a use for: the dimensions and inputs that it names, those named as PART/INPUT, and from
/// a folder of inputs the one with its name. Throws InputError for one that no model has a use for.
ModelFolder read_folder(const std::string& folder, const std::vector<InputRequest>& shapes, std::optional<int> steps);

}  // namespace whereran::model::inline pipelines
