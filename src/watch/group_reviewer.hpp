#pragma once

#include "rules/report.hpp"
#include "watch/scene.hpp"

namespace whereran {

struct ReviewSettings {
  Policy policy;
  Machine machine;
  double timeout_seconds = 600;
  /// For files of its own.
  std::string scratch;
  /// Ends a review that is under way.
  std::function<bool()> should_stop;
};

/// Finds out what the hook could not tell of a group of sessions, and adds that to the ledger. It is for one thread,
/// which calls it with the scene's mutex free.
class GroupReviewer {
 public:
  GroupReviewer(Scene& scene, ListedModels& listed, const ReviewSettings& settings)
      : scene_(scene), listed_(listed), settings_(settings) {}

  /// Does the reviews that the group still needs. It goes further than `most` only where --strict must know more.
  void settle(size_t index, Depth most);

  void look_at_engine(size_t index);

 private:
  void identify(size_t index);
  void review(size_t index, Depth depth);

  Scene& scene_;
  ListedModels& listed_;
  const ReviewSettings& settings_;
};

}  // namespace whereran
