#pragma once

#include <atomic>

#include "os/process.hpp"
#include "util/error.hpp"

namespace whereran::os {

/// Asks an operation to end early. Any thread, and a signal handler, may use it.
class Cancellation {
 public:
  /// With the signal that asked, if one did.
  void cancel(int signal = -1) {
    signal_ = signal;
    ++requests_;
  }
  [[nodiscard]] bool is_cancelled() const { return requests_ > 0; }
  [[nodiscard]] int requests() const { return requests_; }
  [[nodiscard]] int signal() const { return signal_; }

 private:
  std::atomic<int> signal_ = 0;
  std::atomic<int> requests_ = 0;
};

/// What an operation needs from whoever calls it.
struct Context {
  /// whereran's own executable, which is started again for all work that can crash or hang.
  std::string executable;
  const Cancellation* cancellation = nullptr;
  /// Gets what is under way, and an empty text when nothing is.
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
  /// For work that goes on after a cancellation: how many requests came before it.
  int earlier_requests = 0;

  [[nodiscard]] bool is_cancelled() const {
    return cancellation != nullptr && cancellation->requests() > earlier_requests;
  }
  /// A person is waiting then, and no supervisor that will soon kill this process.
  [[nodiscard]] bool is_cancelled_by_keyboard() const {
    return is_cancelled() && is_from_keyboard(cancellation->signal());
  }
  /// For Child::should_stop.
  [[nodiscard]] std::function<bool()> stopper() const {
    return [this] { return is_cancelled(); };
  }
  /// "SIGINT (Interrupt)"
  [[nodiscard]] std::string who_cancelled() const {
    return is_cancelled() && cancellation->signal() > 0 ? signal_text(cancellation->signal()) : "its caller";
  }
  void throw_if_cancelled() const {
    if (is_cancelled()) throw InputError(Error{"stopped by " + who_cancelled(), "", ErrorKind::Cancelled});
  }
};

}  // namespace whereran::os
