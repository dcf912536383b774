#pragma once

#include <condition_variable>
#include <mutex>

#include "util/clock.hpp"
#include "util/unix_socket.hpp"
#include "watch/ledger.hpp"
#include "watch/ring_reader.hpp"
#include "watch/trace.hpp"

namespace whereran {

/// Adds the text unless it is there, or many are.
void add_few(Strings& texts, const std::string& text);

/// All that the watcher's threads share. Every member is used with `mutex` held.
struct Scene {
  /// `trace_path` may be empty. Throws InputError.
  explicit Scene(const std::string& trace_path);

  /// Reads the ring, and returns how many events it held.
  uint64_t catch_up() { return ring.drain(timeline); }

  /// Ends the spans of processes that have died, and forgets those.
  void bury_the_dead();

  /// The wall time so far, in its parts.
  [[nodiscard]] std::vector<TimePart> time_parts() const;

  /// Why sessions may have gone unseen.
  [[nodiscard]] Strings blind_spots() const;
  /// Where ONNX Runtime was certainly in use, and not watched.
  [[nodiscard]] Strings all_losses() const;

  /// Of the ledger's sessions too.
  void forget_ended_processes();

  /// Under --strict, a process waits for this until its session has been judged.
  struct Held {
    UnixSocket socket;
    protocol::Reply reply;
  };

  std::mutex mutex;
  /// Told when an entry becomes urgent, and when the application has ended.
  std::condition_variable changed;
  uint64_t start = protocol::now();
  const int64_t start_since_1970 = nanoseconds_now();
  std::optional<Trace> trace;
  RingReader ring;
  Timeline timeline;
  Ledger ledger;
  Strings stage_names;
  Strings runtimes;
  Strings hook_errors;
  Strings losses;
  /// Processes in which the hook has spoken.
  std::set<pid_t> watched;
  /// Pythons that have begun to import ORT, and in which the hook has yet to start. Each has its protocol::now().
  std::map<pid_t, uint64_t> importing;
  std::vector<Held> held;
  /// Its process stays held, although it is no longer urgent.
  std::optional<uint16_t> being_judged;
  pid_t application = 0;
  bool is_stopping = false;
  bool has_ended = false;

 private:
  [[nodiscard]] std::string name_of_span(const protocol::Event& event) const;
  [[nodiscard]] std::string name_of_stage(uint16_t subject) const;
};

}  // namespace whereran
