// What include/whereran/stage.h and whereran.stage call. Programs find these by name, so they must stay as they are.

#include <map>

#include "hook/link.hpp"

namespace whereran::hook {
namespace {

/// The watcher gives those past this one number between them.
constexpr size_t kMostNames = 256;
constexpr size_t kLongestName = 200;

uint16_t number_of(std::string_view name) {
  static auto& numbers = *new std::map<std::string, uint16_t, std::less<>>;
  {
    const auto lock = lock_tables();
    if (const auto known = numbers.find(name); known != numbers.end()) return known->second;
    if (numbers.size() >= kMostNames) return kNoSubject;
  }
  const auto reply = tell("stage", Records().add("name", name));
  if (!reply) return kNoSubject;
  const auto lock = lock_tables();
  return numbers[std::string(name)] = reply->subject;
}

uint16_t number_of(const char* name) { return number_of(std::string_view(name).substr(0, kLongestName)); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

uint64_t whereran_stage_begin(const char* name) {
  return name == nullptr ? 0 : begin_span(Activity::Stage, number_of(name));
}

void whereran_stage_end(uint64_t start) { end_span(Activity::Stage, 0, start); }
}
#pragma GCC visibility pop

}  // namespace whereran::hook
