#include "protocol/channel.hpp"

#include "evidence/json/json.hpp"
#include "os/descriptor.hpp"
#include "os/process.hpp"

namespace whereran::protocol::channel {
namespace {

void send_line(std::string_view kind, std::string_view text) {
  if (!os::write_all(os::kMessageDescriptor, fmt("{} {}\n", kind, text))) std::_Exit(1);
}

}  // namespace

void send_step(Step step) { send_line("step", name_of(step)); }
void send_progress(std::string_view detail) { send_line("progress", detail); }
void send(const Observations& seen) { send_line("seen", serialize(seen)); }
void send(const PlacedGraph& graph) { send_line("graph", serialize(graph)); }
void send(const std::vector<Probe>& probes) { send_line("probes", serialize(PlacedGraph{.probes = probes})); }

void send(const DeviceFacts& devices) { send_line("devices", serialize(devices)); }

void send(const Reply& reply) { send_line("reply", serialize(reply)); }

void send(const Error& error) { send_line("refusal", serialize(error)); }

void Inbox::receive(std::string_view line) {
  if (line.starts_with("reply ")) ++reply_count_;
  const std::string kind(line.substr(0, line.find(' ')));
  const std::string_view text = between(line, " ", "").value_or("");
  if (kind == "step" && text != name_of(step_)) detail_.clear();
  if (kind == "step") step_ = from_name<Step>(text).value_or(step_);
  if (kind == "progress") detail_ = text;
  latest_[kind] = text;
}

std::string Inbox::activity() const { return fmt("{}{}{}", step_, detail_.empty() ? "" : ": ", detail_); }

Observations Inbox::observations() const {
  return latest_.contains("seen") ? deserialize<Observations>(latest_.at("seen")) : Observations{};
}

std::optional<PlacedGraph> Inbox::graph() const {
  if (!latest_.contains("graph")) return std::nullopt;
  auto graph = deserialize<PlacedGraph>(latest_.at("graph"));
  if (latest_.contains("probes")) graph.probes = deserialize<PlacedGraph>(latest_.at("probes")).probes;
  return graph;
}

DeviceFacts Inbox::devices() const {
  return latest_.contains("devices") ? deserialize<DeviceFacts>(latest_.at("devices")) : DeviceFacts{};
}

Reply Inbox::take_reply() { return deserialize<Reply>(latest_.extract("reply").mapped()); }

void Inbox::rethrow_refusal() const {
  if (latest_.contains("refusal")) throw InputError(deserialize<Error>(latest_.at("refusal")));
}

}  // namespace whereran::protocol::channel
