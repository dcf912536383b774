#pragma once

#include "evidence/evidence.hpp"
#include "protocol/orders.hpp"
#include "util/error.hpp"

/// How a worker tells its parent what it has found: one line a message, sent as soon as it is known.
namespace whereran::protocol::channel {

/// Every message, this one above all, restarts the time-out.
void send_step(Step step);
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
  Options latest_;
};

}  // namespace whereran::protocol::channel
