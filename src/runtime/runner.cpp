#include "runtime/runner.hpp"

#include "evidence/json.hpp"
#include "runtime/supervisor.hpp"

namespace whereran {

Runner::Runner(const CheckRequest& request, std::function<void()> on_life)
    : process_(worker_child(request, Job::Serve, scratch_.path(),
                            [this, on_life = std::move(on_life)](std::string_view line) {
                              inbox_.receive(line);
                              on_life();
                            })) {}

std::optional<Reply> Runner::ask(const Order& order) {
  if (ending_.end != End::Finished) return std::nullopt;
  process_.say(serialize(order));
  const auto result = process_.listen([&] { return inbox_.has_reply(); });
  inbox_.rethrow_refusal();
  if (!result) return inbox_.take_reply();
  ending_ = ending_of(*result, inbox_.step() == Step::Finished ? Step::Running : inbox_.step(), scratch_.path());
  return std::nullopt;
}

}  // namespace whereran
