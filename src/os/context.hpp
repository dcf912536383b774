#pragma once

#include <atomic>

#include "os/process.hpp"
#include "util/error.hpp"

namespace whereran::os {

/// Asks an operation to end early. Any thread, and a signal handler, may use it.
class Cancellation {
 public:
  /// With the signal that asked, if one did.
  void cancel(int signal = -1) { signal_ = signal; }
  [[nodiscard]] bool is_cancelled() const { return signal_ != 0; }
  [[nodiscard]] int signal() const { return signal_; }

 private:
  std::atomic<int> signal_ = 0;
};

/// What an operation needs from whoever calls it.
struct Context {
  /// whereran's own executable, which is started again for all work that can crash or hang.
  std::string executable;
  const Cancellation* cancellation = nullptr;
  /// Gets what is under way, and an empty text when nothing is.
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};

  [[nodiscard]] bool is_cancelled() const { return cancellation != nullptr && cancellation->is_cancelled(); }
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
