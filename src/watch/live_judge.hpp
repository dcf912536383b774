#pragma once

#include "watch/group_reviewer.hpp"

namespace whereran::watch {

/// Has an application's sessions reviewed, and judges them: as they appear, and again at the end.
class LiveJudge {
 public:
  struct Settings : ReviewSettings {
    /// As the report names the application.
    std::string command;
    /// Gets a report of one session or of none, with only the findings that are new. The verdict is news too.
    std::function<void(const rules::Report&)> on_news;
  };

  LiveJudge(StateOwner& state, int application, ListedModels& listed, Settings settings)
      : state_(state), application_(application), listed_(listed), settings_(std::move(settings)) {}

  /// Returns once the application has ended, or --strict has ended it.
  void run();

  /// Finds out the rest, as far as `most` allows. The application has ended.
  void conclude(protocol::Depth most);

 private:
  void judge_entry(const WatchState::Due& due);
  void look_at_application();
  void tell_news(size_t group, rules::Report report);

  StateOwner& state_;
  int application_;
  ListedModels& listed_;
  Settings settings_;
  GroupReviewer reviewer_{state_, listed_, settings_};
  /// By group.
  std::map<size_t, std::set<std::string>> told_of_;
  std::set<std::string> told_;
  bool must_stop_ = false;
};

}  // namespace whereran::watch
