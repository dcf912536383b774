#pragma once

#include "watch/group_reviewer.hpp"

namespace whereran {

/// Has an application's sessions reviewed, and judges them: as they appear, and again at the end.
class Referee {
 public:
  struct Settings : ReviewSettings {
    /// As the report names the application.
    std::string command;
    /// Gets a report of one session or of none, with only the findings that are new. The verdict is news too.
    std::function<void(const Report&)> on_news;
  };

  Referee(Scene& scene, ListedModels& listed, Settings settings)
      : scene_(scene), listed_(listed), settings_(std::move(settings)) {}

  /// Returns once the application has ended, or --strict has ended it.
  void run();

  /// Finds out the rest, as far as `most` allows. The application has ended.
  void conclude(Depth most);

  /// Adds what may have gone unseen, and what became of the listed models. Call it with the scene's mutex held.
  void describe_coverage(WatchEvidence& watch);

  /// The sessions that are open, as they were last judged, and for a model that has none its latest.
  [[nodiscard]] Report present() const;

 private:
  void judge_until_end();
  [[nodiscard]] std::optional<uint16_t> next_due();
  void look_at_application();
  void make_room();
  [[nodiscard]] Report judge_entry(uint16_t number);
  [[nodiscard]] Depth depth_allowed() const;
  void tell_news(size_t group, Report report);
  void release_held();
  void stop_application();

  Scene& scene_;
  ListedModels& listed_;
  Settings settings_;
  GroupReviewer reviewer_{scene_, listed_, settings_};
  /// By entry, without their nodes and evidence. It is guarded by the scene's mutex.
  std::map<uint16_t, Report> judged_;
  std::map<uint16_t, uint64_t> judged_at_;
  /// About the application as a whole, as they last stood. The scene's mutex guards them.
  std::vector<Finding> coverage_;
  /// By protocol::now(): when a new kind of session was last seen.
  uint64_t last_load_ = protocol::now();
  /// By group.
  std::map<size_t, std::set<std::string>> told_of_;
  std::set<std::string> told_;
  bool must_stop_ = false;
};

}  // namespace whereran
