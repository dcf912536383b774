#pragma once

#include "evidence/evidence.hpp"
#include "protocol/orders.hpp"
#include "util/error.hpp"

/// How a worker tells its parent what it has found: one line a message, sent as soon as it is known.
namespace whereran::protocol::channel {

/// Every message, this one above all, restarts the time-out.
void send_step(Step step);
/// How far the current step has come. It is shown after the step's name, until another step begins.
void send_progress(std::string_view detail);
void send(const Observations& seen);
void send(const PlacedGraph& graph);
/// Replaces the probes of the graph sent last.
void send(const std::vector<Probe>& probes);
void send(const DeviceFacts& devices);
void send(const Reply& reply);
void send(const Error& error);

/// What has arrived. Observations and graphs are large and sent often, so only the last of each is parsed.
class Inbox {
 public:
  void receive(std::string_view line);

  [[nodiscard]] Step step() const { return step_; }
  /// What the worker is doing, in words.
  [[nodiscard]] std::string activity() const;
  [[nodiscard]] Observations observations() const;
  [[nodiscard]] std::optional<PlacedGraph> graph() const;
  [[nodiscard]] DeviceFacts devices() const;
  [[nodiscard]] size_t reply_count() const { return reply_count_; }
  /// The last one.
  Reply take_reply();
  /// Throws the InputError that the worker sent, if it sent one.
  void rethrow_refusal() const;

 private:
  size_t reply_count_ = 0;
  Step step_ = Step::Starting;
  std::string detail_;
  Options latest_;
};

}  // namespace whereran::protocol::channel
