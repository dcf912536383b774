#include "runtime/rig.hpp"

#include "util/error.hpp"
#include "util/names.hpp"

namespace whereran {
namespace {

std::string trouble_in(const Observations& seen) {
  for (const ProviderAttempt& attempt : seen.attempts) {
    if (attempt.outcome == Load::Loaded) continue;
    return attempt.messages.empty() ? attempt.choice.id + " does not load"
                                    : fmt("{} refuses it: {}", attempt.choice.id, attempt.messages[0]);
  }
  if (seen.run_failure) return "a run fails: " + seen.run_failure->message;
  return seen.load_error.empty() ? "" : "it does not load: " + seen.load_error;
}

}  // namespace

Rig::Rig(const CheckRequest& request, std::vector<InputRequest> more_shapes, std::function<void()> on_life)
    : more_shapes_(std::move(more_shapes)) {
  runner_.emplace(request, std::move(on_life));
  const auto loaded = ask({.task = Task::Load, .request = request});
  if (!loaded) return;
  cold_start = loaded->cold_start;
  cold_start.total_ms = cold_start.runtime_ms + cold_start.session_ms + cold_start.first_run_ms;
  outputs = loaded->outputs;
}

void Rig::fail(const std::string& trouble) {
  constexpr size_t kLongest = 400;
  trouble_ = trouble.substr(0, kLongest);
  runner_.reset();
  throw_if_interrupted();
}

std::optional<Reply> Rig::ask(Order order) {
  if (!runner_) return std::nullopt;
  if (order.saved) order.more_shapes = more_shapes_;
  std::optional<Reply> reply;
  try {
    reply = runner_->ask(order);
  } catch (const InputError& error) {
    fail(error.what());
    return std::nullopt;
  }
  if (!reply) {
    const Ending& ending = runner_->ending();
    fail(ending.end == End::Hung ? fmt("it hangs while {}", name_of(ending.step))
                                 : fmt("it crashes while {}: {}", name_of(ending.step), ending.cause));
  } else if (!reply->refusal.empty()) {
    fail(reply->refusal);
  } else if (!reply->is_done || order.task == Task::Load) {
    const std::string trouble = trouble_in(runner_->observations());
    if (!trouble.empty() || !reply->is_done) fail(trouble.empty() ? "it does not run" : trouble);
  }
  return runner_ ? reply : std::nullopt;
}

void Rig::require_outputs(const SavedOutputs& saved) { ask({.task = Task::CheckOutputs, .saved = saved}); }

}  // namespace whereran
