#pragma once

#include "evidence/evidence.hpp"
#include "evidence/orders.hpp"
#include "runtime/channel.hpp"
#include "util/file.hpp"
#include "util/process.hpp"

namespace whereran {

/// A worker that keeps its sessions, and runs them when it is told to.
class Runner {
 public:
  /// `request` gives the runtime and the time-out. `on_life` is called with each of the worker's messages.
  Runner(const CheckRequest& request, std::function<void()> on_life);

  /// Nothing if the worker ended, or was ended. Throws InputError if it refuses the order.
  std::optional<Reply> ask(const Order& order);

  /// Of the part that the last order was about, if that order changed them.
  [[nodiscard]] Observations observations() const { return inbox_.observations(); }
  /// Once ask has returned nothing.
  [[nodiscard]] const Ending& ending() const { return ending_; }
  [[nodiscard]] int pid() const { return process_.pid(); }

  /// Keeps its threads, which spin for a while after a run, off the cores until the next order.
  void pause() { process_.pause(); }

 private:
  ScratchFolder scratch_;
  channel::Inbox inbox_;
  Conversation process_;
  Ending ending_;
};

}  // namespace whereran
