#include "watch/state/state.hpp"

namespace whereran::watch::inline state {
namespace {

constexpr size_t kMostStages = 256;

/// Adds the text unless it is there, or many are.
void add_few(Strings& texts, const std::string& text) {
  constexpr size_t kMostTexts = 8;
  if (texts.size() < kMostTexts) add_unique(texts, text);
}

}  // namespace

void WatchState::note_blind_spot(const std::string& text) { add_few(blind_spots_, text); }
void WatchState::note_loss(const std::string& text) { add_few(losses_, text); }

bool WatchState::prepare_session(ObservedSession& session) {
  sessions_.take_failures(session);
  sessions_.part_from_other_weights(session);
  return sessions_.wants_model(session);
}

std::optional<hook::Reply> WatchState::take(HookMessage& message) {
  auto& [socket, pid, records, session, model_copy, subject] = message;
  const std::string_view kind = records[0].tag;
  hook::Reply reply{.process = static_cast<uint32_t>(pid)};
  if (kind == "session") {
    last_load_activity_ = hook::now();
    reply.subject = subject = sessions_.add_session(std::move(session).value(), model_copy).value_or(hook::kNoSubject);
    if (reply.subject == hook::kNoSubject)
      note_loss(fmt("it made more than {} kinds of session", SessionTable::kMostGroups));
  } else if (kind == "failure") {
    sessions_.add_failure(std::move(session).value());
  }
  if (kind == "hello") watched_.insert(pid);
  if (kind == "hello" && trace_) trace_->name_process(pid, host::process_name(host::process_folder(pid)));
  if (const auto noted = note_records(records, pid)) reply.subject = *noted;
  const uint16_t entry = reply.subject;
  if (kind == "stage") reply.subject = number_of_stage(std::string(find_record(records, "name").key));
  // Under --strict, a session that cannot be judged must not go on.
  const bool is_stopping =
      is_stopping_ || (policy_.is_strict && !has(policy_.allow, Code::Unobserved) && !losses_.empty());
  if (is_stopping && kind != "released") reply.order = hook::Order::Stop;
  if (entry == hook::kNoSubject || (!sessions_.entries[entry].is_urgent && being_judged_ != entry)) return reply;
  on_news_();
  if (!policy_.is_strict || is_stopping || is_one_of(kind, {"released", "shapes", "run-failed"})) return reply;
  held_.push_back({std::move(socket), reply});
  return std::nullopt;
}

/// Returns the entry that the message is about, if any.
std::optional<uint16_t> WatchState::note_records(const std::vector<Record>& records, int pid) {
  const std::string_view kind = records[0].tag;
  const std::string error(find_record(records, "error").key);
  if (kind == "importing") importing_[pid] = hook::now();
  if (kind == "loaded") {
    const Record runtime = find_record(records, "runtime");
    if (!runtime.key.empty()) add_few(runtimes_, fmt("{} in {}", runtime.value, runtime.key));
    const std::string lost(find_record(records, "lost").key);
    if (!lost.empty()) note_loss(lost);
    if (!lost.empty() || !find_record(records, "python").tag.empty()) importing_.erase(pid);
    if (!error.empty()) note_blind_spot(error);
    uses_adapter_ |= !find_record(records, "lora").tag.empty();
  }
  const int64_t subject = parse_integer(find_record(records, "subject").key).value_or(-1);
  if (subject < 0 || subject >= std::ssize(sessions_.entries)) return std::nullopt;
  const auto entry = static_cast<uint16_t>(subject);
  if (sessions_.entries[entry].is_vacant) return std::nullopt;
  if (kind == "shapes" || kind == "ran") read_ring();
  if (kind == "ran") sessions_.note_run(entry, pid, records);
  if (kind == "run-failed") sessions_.note_failed_run(entry, error);
  if (kind == "shapes") sessions_.note_shapes(entry, read_shapes(records), timeline_);
  for (const Record& record : records) {
    if (record.tag == "host")
      sessions_.note_host_inputs(entry, record.key == "cache" ? &Alike::has_cache_on_host : &Alike::ran_from_host);
  }
  if (kind == "run-after-fork") sessions_.note_fork(entry);
  if (kind == "released") sessions_.note_release(entry, pid);
  return entry;
}

uint16_t WatchState::number_of_stage(const std::string& name) {
  Strings& names = stage_names_;
  if (names.size() < kMostStages) add_unique(names, name);
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? hook::kNoSubject : static_cast<uint16_t>(found - names.begin());
}

}  // namespace whereran::watch::inline state
