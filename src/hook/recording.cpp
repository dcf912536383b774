#include "hook/recording.hpp"

namespace whereran::hook {
namespace {

Records about(const Session& session, Offer offer) {
  return about(session).add("offer", std::to_string(offer.shapes_hash >> 1U), std::to_string(offer.elements));
}

}  // namespace

bool wants_values(Session& session, Offer offer) {
  if (!is_worth_offering(session, offer.shapes_hash)) return false;
  const auto reply = tell("offer", about(session, offer));
  return reply && reply->order == Order::SendValues;
}

void send_values(const Session& session, Offer offer, const Records& layout, std::string_view bytes) {
  tell("values", about(session, offer).add("bytes", std::to_string(bytes.size())).append(layout.bytes()), bytes);
}

void report_unrecorded(const Session& session, Unrecorded why) {
  tell("unrecorded", about(session).add("why", std::to_string(static_cast<int>(why))));
}

}  // namespace whereran::hook
