#include "client/session_process.hpp"

#include "client/worker_process.hpp"
#include "evidence/json/json.hpp"

namespace whereran::client {

std::string Failure::text() const {
  constexpr size_t kLongest = 400;
  if (ending && ending->end == End::Hung) return fmt("it hangs while {}", ending->step);
  if (ending) return fmt("it crashes while {}: {}", ending->step, ending->cause);
  std::string text = seen.load_error.empty() ? "it does not run" : "it does not load: " + seen.load_error;
  if (seen.run_failure) text = "a run fails: " + seen.run_failure->message;
  for (const auto& [choice, outcome, messages, plugin] : seen.attempts | std::views::reverse) {
    if (outcome != Load::Loaded)
      text = messages.empty() ? choice.id + " does not load" : fmt("{} refuses it: {}", choice.id, messages[0]);
  }
  return (refusal.empty() ? text : refusal).substr(0, kLongest);
}

SessionProcess::SessionProcess(const SessionSpec& spec, Loaded how, const os::Context& context,
                               std::function<void()> on_life, protocol::ServeTask task)
    : how_(how), context_(context) {
  process_.emplace(
      worker_child({spec, task}, scratch_.path(), context, [this, on_life = std::move(on_life)](std::string_view line) {
        inbox_.receive(line);
        on_life();
      }));
}

std::optional<protocol::Reply> SessionProcess::fail(Failure failure) {
  failure_ = std::move(failure);
  process_.reset();
  if (how_ == Loaded::AsTrial) context_.throw_if_cancelled();
  return std::nullopt;
}

void SessionProcess::tell(const protocol::Order& order) {
  if (failure_) return;
  process_->say(serialize(last_order_ = order));
  ++order_count_;
}

std::optional<protocol::Reply> SessionProcess::ask(const protocol::Order& order) {
  tell(order);
  return last_reply();
}

std::optional<protocol::Reply> SessionProcess::last_reply() {
  if (failure_) return std::nullopt;
  const protocol::Order& order = last_order_;
  const auto end = process_->listen([&] { return inbox_.reply_count() == order_count_; });
  try {
    inbox_.rethrow_refusal();
  } catch (const InputError& error) {
    if (how_ == Loaded::AsApplication) throw;
    return fail({.order = order, .refusal = error.what()});
  }
  if (end)
    return fail({order, ending_of(*end, inbox_.step() == Step::Finished ? Step::Running : inbox_.step(),
                                  scratch_.path(), context_)});
  protocol::Reply reply = inbox_.take_reply();
  const bool is_whole =
      how_ == Loaded::AsApplication || order.action != protocol::Action::Load || has_every_provider(observations());
  if ((reply.is_done && is_whole) ||
      is_one_of(order.action, {protocol::Action::RunOnDevice, protocol::Action::GenerateOnDevice}))
    return reply;
  last_order_.part = reply.failed_part.value_or(order.part);
  return fail({order, std::nullopt, observations(), reply.refusal});
}

void SessionProcess::pause() {
  if (process_) process_->pause();
}

const std::vector<GpuLoad>& SessionProcess::gpu_looks() {
  return (recorder_ ? *recorder_ : recorder_.emplace(pid(), context_)).looks();
}

}  // namespace whereran::client
