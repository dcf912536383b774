#pragma once

#include "rules/report.hpp"
#include "watch/scene.hpp"

namespace whereran {

/// Has an application's sessions reviewed, and judges them: as they appear, and again at the end.
class Referee {
 public:
  struct Settings {
    Policy policy;
    Machine machine;
    double timeout_seconds = 600;
    /// For files of its own.
    std::string scratch;
    /// Gets a report of one session, with only the findings that are new. The verdict is news too.
    std::function<void(const Report&)> on_news;
    /// Ends a review that is under way.
    std::function<bool()> should_stop;
  };

  Referee(Scene& scene, Settings settings) : scene_(scene), settings_(std::move(settings)) {}

  /// Returns once the application has ended, or --strict has ended it.
  void run();

  /// Finds out the rest, as far as `most` allows. The application has ended.
  void conclude(Depth most);

  /// The sessions that are open, as they were last judged, and for a model that has none its latest.
  [[nodiscard]] Report present() const;

 private:
  [[nodiscard]] std::optional<uint16_t> next_due();
  void settle(size_t index, Depth most);
  void look_at_engine(size_t index);
  void review(size_t index, Depth depth);
  [[nodiscard]] Report judge_entry(uint16_t number);
  [[nodiscard]] Depth depth_allowed() const;
  void tell_news(size_t group, Report report);
  void release_held();
  void stop_application();

  Scene& scene_;
  Settings settings_;
  /// By entry, without their nodes and evidence. It is guarded by the scene's mutex.
  std::map<uint16_t, Report> judged_;
  std::map<uint16_t, uint64_t> judged_at_;
  std::set<std::string> told_;
};

/// Reviews one group's session, with its files brought back if they have gone.
SessionEvidence review_with_files(Review review, const Ledger::Files& files, const Surroundings& surroundings,
                                  const std::string& scratch, const std::function<bool()>& should_stop);

}  // namespace whereran
