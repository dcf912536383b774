#pragma once

#include "hook/sessions.hpp"

/// For `watch --record`: offers runs to the watcher, and sends the values of those that it wants.
namespace whereran::hook {

/// Tells a run from others by its inputs.
struct Offer {
  uint64_t shapes_hash = 0;
  uint64_t elements = 0;
};

/// The watcher is asked only about new shapes, and about ever fewer of the other runs.
bool wants_values(Session& session, Offer offer);

/// `layout` describes `bytes`, as watch/recording/run_values.hpp says.
void send_values(const Session& session, Offer offer, const Records& layout, std::string_view bytes);

/// For a run that was wanted.
void report_unrecorded(const Session& session, Unrecorded why);

}  // namespace whereran::hook
