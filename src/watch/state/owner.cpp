#include "watch/state/owner.hpp"

namespace whereran::watch::inline state {

void StateOwner::start(int application) {
  state_.note_start(application);
  thread_ = std::thread([this] {
    while (!is_over_) {
      for (auto& call : calls_.take_all(state_.keep_up())) call();
    }
  });
}

StateOwner::~StateOwner() {
  if (!thread_.joinable()) return;
  run([this] { is_over_ = true; });
  thread_.join();
}

void StateOwner::run(std::function<void()> call) {
  std::packaged_task<void()> task(std::move(call));
  std::future<void> done = task.get_future();
  calls_.push(std::move(task));
  done.get();
}

}  // namespace whereran::watch::inline state
