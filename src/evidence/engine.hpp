#pragma once

#include "evidence/tuning.hpp"

/// What prebuild makes, and what is found when that is used.
namespace whereran::inline evidence {

/// In a prebuilt folder.
constexpr std::string_view kManifestFile = "whereran.manifest";
constexpr std::string_view kBuiltModel = "model.onnx";

/// Of an input whose shape can change.
struct ShapeRange {
  std::string input;
  Dims min;
  Dims opt;
  Dims max;
};

/// What a build depends on. What is unknown, or has no part in it, is empty.
struct EngineKey {
  /// Of the source model's file and then its files of weights.
  std::string sha256;
  std::string runtime;
  Strings providers;
  /// Versions, by stem.
  Options libraries;
  std::string gpu;
  std::string gpu_architecture;
  std::string cpu_instructions;
  /// By name, as in Tweak::name.
  Options options;
};

struct Manifest {
  Artifact kind = Artifact::Cache;
  /// The model, from the manifest's folder.
  std::string source;
  EngineKey key;
  std::vector<ShapeRange> shapes;
  /// The SHA-256 of each, by its path from that folder.
  Options files;
  /// For a part: the folder of models that it is one of, from the manifest's folder.
  std::string pipeline;
  /// Otherwise the provider was not told the shapes, and has learnt their ranges from runs.
  bool has_profile = true;

  [[nodiscard]] std::vector<ShapeRange> profile() const { return has_profile ? shapes : std::vector<ShapeRange>{}; }
};

/// A session's prebuilt folder, or under watch any folder that a provider caches in.
struct EngineEvidence {
  std::string folder;
  std::optional<Manifest> manifest;
  /// Why a manifest that is there cannot be read.
  std::string manifest_error;
  /// As they are now. The first is empty if the source model is not at hand.
  std::string sha256;
  std::string cpu_instructions;
  /// The manifest's files that are gone or differ.
  Strings damaged;
  /// If the folder was named in place of its model: what was asked of that model, by Tweak::name.
  std::optional<Options> asked;
  /// The rest is only for watch: the cache's files that were written, whether after the first runs, and the shapes.
  Strings written;
  bool was_serving = false;
  std::vector<ShapeRange> shapes_seen;
};

/// The options that make a provider use its cache in `folder`, if there is one, and that give it the ranges of shapes.
Options engine_options(const std::string& provider, const std::string& folder, const std::vector<ShapeRange>& shapes);

/// A way to build that did not work.
struct FailedBuild {
  Artifact kind = Artifact::Cache;
  std::string reason;
};

struct BuiltPart {
  size_t session = 0;
  /// Its folder below the pipeline's. Empty for a model that stands alone.
  std::string name;
  std::vector<FailedBuild> failures;
  /// The rest is set only if a way worked.
  std::optional<Artifact> kind;
  uint64_t bytes = 0;
  std::vector<ShapeRange> shapes;
  std::optional<ColdStart> before;
  std::optional<ColdStart> after;
  bool outputs_are_checked = false;
  std::optional<Snippets> snippets;
};

struct Prebuild {
  std::string folder;
  /// With --verify nothing is built, and there are no parts.
  bool is_verifying = false;
  bool is_installed = false;
  std::vector<BuiltPart> parts;
  /// The runtime's OpenVINO has no reader for its own format, in which its CPU device caches.
  bool lacks_ir_frontend = false;
};

}  // namespace whereran::inline evidence
