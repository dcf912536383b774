#pragma once

#include "model/content.hpp"
#include "os/kept_file.hpp"
#include "watch/sessions/weight_files.hpp"

namespace whereran::watch::inline sessions {

struct ListedFiles {
  ListedModel model;
  /// The model, and what is prebuilt from it. A session of either is a session of the model.
  Strings paths;
};

/// The models that --require or the gate's config names, known by their contents, and what was seen of each.
class ListedModels {
 public:
  struct Match {
    size_t index = 0;
    /// It was loaded in that model's place, and has other contents.
    bool differs = false;
    /// The listed file, if the session has its graph, and weights that whereran could not make sure of.
    std::string unverified_as;
    /// The same model is listed for an accelerator too, and the session does not show which of the two it is.
    std::optional<size_t> required_twin;
  };

  /// It reads whole files.
  explicit ListedModels(std::vector<ListedFiles> listed);

  [[nodiscard]] bool empty() const { return models_.empty(); }
  [[nodiscard]] const ListedModel& at(size_t index) const { return models_.at(index).model; }

  /// Changes whenever one of their files does. Any thread may call it. The rest is for one thread.
  [[nodiscard]] std::string stamp() const;

  /// `file` has the session's model, if that could be kept. It may read whole files.
  [[nodiscard]] std::optional<Match> identify(const ObservedSession& observed, const os::KeptFile* file,
                                              const WeightFiles& weights);

  /// For a session that was made.
  void note(const std::optional<Match>& match, const std::string& name, bool has_run);
  void describe(WatchEvidence& watch) const;

 private:
  struct Model {
    ListedModel model;
    bool was_loaded = false;
    bool has_run = false;
    bool may_have_run_on_cpu = false;
  };

  struct Version {
    model::ModelContent content;
    std::string stamp;
  };

  struct File {
    size_t index = 0;
    std::string path;
    std::string real_path;
    uint64_t size = 0;
    Version first;
    /// What its path leads to now.
    Version latest;
  };

  static Version read_version(const std::string& path);
  [[nodiscard]] std::optional<model::ModelContent> content_of(const ObservedSession& observed,
                                                              const os::KeptFile* file) const;

  std::vector<Model> models_;
  std::vector<File> files_;
  Strings unlisted_;
};

}  // namespace whereran::watch::inline sessions
