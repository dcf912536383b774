#include "worker/observer.hpp"

#include "protocol/channel.hpp"

namespace whereran::worker {

Observer::Observer(TestedModel tested, bool has_other_runtimes)
    : tested_(std::move(tested)),
      plan_{std::bind_front(&Observer::take, this), has_other_runtimes},
      seen_{.runtime = tested_.ort().info(), .inputs = tested_.inputs().used} {
  protocol::channel::send(seen_);
}

void Observer::note(const std::function<void(Observations&)>& change) {
  change(seen_);
  protocol::channel::send(seen_);
}

void Observer::add_gaps(const Strings& gaps) {
  for (const auto& gap : gaps) add_unique(seen_.gaps, gap);
  if (!gaps.empty()) protocol::channel::send(seen_);
}

void Observer::take(const std::vector<ProviderAttempt>& attempts) {
  seen_.attempts = attempts;
  protocol::channel::send(seen_);
}

void Observer::resize(const TestedModel& resized) {
  tested_ = resized;
  seen_.inputs = tested_.inputs().used;
  seen_.size_choice = tested_.spec().inputs.size_choice;
  seen_.run_failure.reset();
  protocol::channel::send(seen_);
}

void Observer::load_providers() {
  take(steps::load_providers(tested_, plan_));
  tested_ = tested_.with_providers(seen_.attempts);
}

std::optional<Created> Observer::start_as_application(const std::string& save_optimised_to) {
  plan_.save_optimised_to = save_optimised_to;
  Startup startup = steps::start_as_application(tested_, plan_);
  std::tie(seen_.load_error, seen_.timing.load_ms) = std::tie(startup.load_error, startup.load_ms);
  tested_ = tested_.with_providers(startup.attempts);
  if (startup.created) tested_ = tested_.with_signature_of(*startup.created->session);
  seen_.inputs = tested_.inputs().used;
  take(startup.attempts);
  return std::move(startup.created);
}

}  // namespace whereran::worker
