#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <map>

#include "util/file.hpp"

namespace whereran {

struct Exit {
  /// The exit status, or else the signal.
  int number = 0;
  bool is_signal = false;
};

/// Keeps the numbers of stdin, stdout and stderr from passing to other files, if any of them is closed. Call it first.
void reserve_standard_streams();

/// A program that runs as though it had been started in this process's place: with the same streams, terminal, process
/// group and dispositions of signals. It lives on if this process is killed.
class Launched {
 public:
  /// Call it before any thread is started. All signals are blocked from here on, and this process lets go of the
  /// descriptors that it inherited, apart from stderr. `clean_up` runs in a process of its own if this one dies, or is
  /// told to by leave(). Throws InputError if the command cannot be run.
  Launched(const Strings& command, const std::map<std::string, std::string>& variables,
           const std::function<void(pid_t)>& clean_up);
  Launched(Launched&&) = delete;
  ~Launched();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Passes on signals that did not reach the program too, and stops and continues with it, until it ends.
  Exit wait();

  /// Whether SIGTERM or SIGHUP came while it ran, so that someone is waiting for the end.
  [[nodiscard]] bool was_told_to_end() const { return was_told_to_end_; }

  /// Has `clean_up` run, and does not wait for it.
  void leave();

 private:
  void dismiss_witness();
  void pass_on(int signal, pid_t sender);
  bool reached_the_group(int signal);

  pid_t pid_ = 0;
  pid_t witness_ = 0;
  Descriptor to_witness_;
  bool was_told_to_end_ = false;
  bool was_told_to_stop_ = false;
};

/// Whether a signal that asks this process to end is waiting.
bool is_interrupted();

/// Ends this process as the program ended.
[[noreturn]] void end_as(Exit exit);

/// The processes and all that descend from them.
std::vector<pid_t> family_of(std::vector<pid_t> family);
/// The same, with each one stopped, so that none starts a child that the list lacks.
std::vector<pid_t> freeze_family_of(std::vector<pid_t> family);

/// False for a zombie too.
bool is_alive(pid_t pid);

/// Whether it was forked, and has run no other program since.
bool is_fork(pid_t pid);

}  // namespace whereran
