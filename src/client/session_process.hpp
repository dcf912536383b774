#pragma once

#include "client/gpu_recorder.hpp"
#include "protocol/channel.hpp"
#include "protocol/jobs.hpp"

namespace whereran::client {

/// Why a session process is of no more use.
struct Failure {
  /// Of the order that failed.
  protocol::Order order;
  /// If the process ended. Otherwise, `seen` or `refusal` says what went wrong.
  std::optional<Ending> ending;
  Observations seen;
  std::string refusal;

  [[nodiscard]] std::string text() const;
};

/// An application carries on without a provider that drops out, and a bad option is the user's error. A Trial is of a
/// set-up of whereran's own making, so it fails for either, and throws only if it is cancelled.
enum class Loaded : uint8_t { AsApplication, AsTrial };

/// A worker that keeps sessions, and runs them when it is told to.
class SessionProcess {
 public:
  /// `spec` gives the runtime and the time-out. `on_life` is called with each of the worker's messages.
  SessionProcess(const SessionSpec& spec, Loaded how, const os::Context& context, std::function<void()> on_life,
                 protocol::ServeTask task = {});

  /// Nothing if it has failed, now or before. Only the runs on the device may be refused with no failure.
  std::optional<protocol::Reply> ask(const protocol::Order& order);
  /// The two halves of `ask`. The worker carries out its orders in turn, and only the last one's reply is kept.
  void tell(const protocol::Order& order);
  std::optional<protocol::Reply> last_reply();
  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }
  [[nodiscard]] bool is_alive() const { return !failure_; }
  /// The failure in words; empty if there is none.
  [[nodiscard]] std::string trouble() const { return failure_ ? failure_->text() : ""; }
  /// Of the part that the last order was about, if that order changed them.
  [[nodiscard]] Observations observations() const { return inbox_.observations(); }
  [[nodiscard]] int pid() const { return process_ ? process_->pid() : 0; }
  /// Keeps its threads, which spin for a while after a run, off the cores until the next order.
  void pause();

  /// From the first call on, the GPUs are recorded. It returns all that was seen of them.
  const std::vector<GpuLoad>& gpu_looks();

 private:
  std::optional<protocol::Reply> fail(Failure failure);

  Loaded how_;
  const os::Context& context_;
  os::ScratchFolder scratch_;
  protocol::channel::Inbox inbox_;
  protocol::Order last_order_;
  size_t order_count_ = 0;
  std::optional<os::ChildProcess> process_;
  std::optional<GpuRecorder> recorder_;
  std::optional<Failure> failure_;
};

}  // namespace whereran::client
