#pragma once

#include <future>

#include "util/queue.hpp"
#include "watch/state/state.hpp"

namespace whereran::watch::inline state {

/// The one thread that touches the WatchState. Other threads queue calls to it, and wait for the results. Between
/// calls, it keeps up with the application's spans.
class StateOwner {
 public:
  /// Throws InputError.
  StateOwner(const rules::Policy& policy, const std::string& trace_path, bool keeps_every_model)
      : state_(policy, trace_path, keeps_every_model, [this] { news_.push({}); }) {}
  StateOwner(StateOwner&&) = delete;
  ~StateOwner();

  /// Starts the thread. Call it before ask.
  void start(int application);

  /// Calls a method of the state. What that throws is thrown here.
  template <typename Method, typename... Args>
  auto ask(Method method, Args&&... arguments) {
    const auto call = [&] { return std::invoke(method, state_, std::forward<Args>(arguments)...); };
    if constexpr (std::is_void_v<decltype(call())>) {
      run(call);
    } else {
      std::optional<decltype(call())> result;
      run([&] { result.emplace(call()); });
      return *std::move(result);
    }
  }

  /// For the judge: returns when a session has become urgent or the application has ended, or else soon.
  void wait_for_news() { news_.take_all(std::chrono::milliseconds(200)); }

 private:
  void run(std::function<void()> call);

  WatchState state_;
  Queue<std::packaged_task<void()>> calls_;
  Queue<std::monostate> news_;
  bool is_over_ = false;
  std::thread thread_;
};

}  // namespace whereran::watch::inline state
