#pragma once

#include "rules/report.hpp"
#include "watch/state/owner.hpp"

namespace whereran::watch {

struct ReviewSettings {
  rules::Policy policy;
  Machine machine;
  double timeout_seconds = 600;
  /// For files of its own.
  std::string scratch;
  os::Context context;
  /// For sessions that are predicted.
  std::vector<int> sms;
};

/// Finds out what the hook could not tell of a group of sessions, and gives that to the state.
class GroupReviewer {
 public:
  GroupReviewer(StateOwner& state, ListedModels& listed, const ReviewSettings& settings)
      : state_(state), listed_(listed), settings_(settings) {}

  /// Does the reviews that the group still needs. It goes further than `most` only where --strict must know more.
  void settle(size_t group, protocol::Depth most);

  void look_at_build(size_t group);

 private:
  void identify(size_t group);
  void review(size_t group, protocol::Depth depth);

  StateOwner& state_;
  ListedModels& listed_;
  const ReviewSettings& settings_;
};

}  // namespace whereran::watch
