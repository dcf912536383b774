#include "hook/link.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <expected>

#include "hook/spare_descriptors.hpp"
#include "os/unix_socket.hpp"

namespace whereran::hook {
namespace {

/// A watcher that is silent for this long is left alone for a minute.
constexpr int kPatienceSeconds = 5;
constexpr uint64_t kPauseNanoseconds = 60'000'000'000;
/// How long --strict tries to get a message through, and then how long the watcher has to stop the application.
constexpr uint64_t kRetryNanoseconds = 5'000'000'000;
constexpr unsigned kStopSeconds = 3;

// These have no destructors, because ORT is still called while a process exits.
std::mutex tables;
std::atomic<Ring*> ring;
/// 0 until this process has said hello.
std::atomic<uint32_t> process;
std::atomic<uint32_t> depth;

std::atomic<uint64_t> silent_until;
std::atomic<bool> has_lost_watcher;
std::atomic<void (*)()> flush_before_stopping;
thread_local uint32_t thread_id;

[[gnu::constructor]] void at_start_up() { socket_path(); }

[[noreturn]] void stop() {
  if (auto* flush = flush_before_stopping.load()) flush();
  if (ftrylockfile(stdout) == 0) std::ignore = fflush_unlocked(stdout);
  _exit(1);
}

bool is_strict() { return socket_path().ends_with(kStrictEnding); }

void map_ring(const os::Descriptor& memory) {
  void* address = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  Ring* none = nullptr;
  if (address != MAP_FAILED && !ring.compare_exchange_strong(none, static_cast<Ring*>(address)))
    munmap(address, sizeof(Ring));
}

/// Returns 0, or the errno of the step that failed.
int converse(const std::string& message, std::string_view model, Reply& reply) {
  if (message.size() > kLargestMessage) return EMSGSIZE;
  const auto size = static_cast<uint32_t>(message.size());
  const os::UnixSocket socket = os::UnixSocket::connect(socket_path(), is_strict() ? 0 : kPatienceSeconds);
  os::Descriptor memory;
  bool is_sound = socket && socket.send(&size, sizeof(size)) && socket.send(message.data(), size) &&
                  socket.receive(&reply, sizeof(reply), &memory);
  if (is_sound && reply.order == Order::SendBytes)
    is_sound = socket.send(model.data(), model.size()) && socket.receive(&reply, sizeof(reply));
  const int error = is_sound ? 0 : errno;
  if (memory && ring == nullptr) map_ring(memory);
  if (error == EAGAIN && socket && model.empty()) std::ignore = socket.send(&kGaveUp, 1);
  return error;
}

std::expected<Reply, int> attempt(std::string_view kind, const Records& records, std::string_view model) {
  const std::string message = Records().add(kind).append(records.bytes()).bytes();
  Reply reply;
  int error = converse(message, model, reply);
  // A server's clients may hold every descriptor that it has. The ring's needs one more.
  if (error == EMFILE || (error == 0 && kind == "hello" && ring == nullptr))
    with_spare_descriptors([&] { error = converse(message, model, reply); });
  if (error != 0) return std::unexpected(error);
  if (reply.order == Order::Stop) stop();
  silent_until = 0;
  return reply;
}

std::optional<Reply> exchange(std::string_view kind, const Records& records, std::string_view model) {
  if (!is_watched() || now() < silent_until) return std::nullopt;
  const auto reply = attempt(kind, records, model);
  if (reply) return *reply;
  if (reply.error() == EAGAIN || reply.error() == ECONNREFUSED || reply.error() == ENOENT)
    silent_until = now() + kPauseNanoseconds;
  return std::nullopt;
}

std::optional<Reply> insist(std::string_view kind, const Records& records, std::string_view model) {
  if (has_lost_watcher) return std::nullopt;
  auto reply = attempt(kind, records, model);
  const uint64_t deadline = now() + kRetryNanoseconds;
  while (!reply && reply.error() != ECONNREFUSED && now() < deadline) {
    usleep(100'000);
    reply = attempt(kind, records, model);
  }
  if (reply) return *reply;
  if (reply.error() != ECONNREFUSED) count_lost_session();
  // The socket is not there if the watcher has gone, and also from another root. The ring tells a watcher that lives.
  if (reply.error() == ENOENT && ring != nullptr) sleep(kStopSeconds);
  if (reply.error() == ENOENT || reply.error() == ECONNREFUSED) {
    has_lost_watcher = true;
    return std::nullopt;
  }
  dprintf(
      STDERR_FILENO, "whereran: --strict ends this process, because its session cannot be sent to whereran: %s\n%s",
      std::strerror(reply.error()),
      reply.error() == EACCES ? "  help: set WHERERAN_TMPDIR to a folder that this process's user can enter\n" : "");
  stop();
}

bool say_hello() {
  const int earlier_error = errno;
  const auto reply = exchange("hello", {}, {});
  if (reply && ring != nullptr) process = reply->process;
  errno = earlier_error;
  return process != 0;
}

bool push(Event event, uint64_t room) {
  if (thread_id == 0) thread_id = static_cast<uint32_t>(syscall(SYS_gettid));
  event.thread = thread_id;
  event.process = process;
  Ring& shared = *ring;
  if (shared.push(event, room)) return true;
  shared.lost_spans.fetch_add(1, std::memory_order_relaxed);
  return false;
}

}  // namespace

// It is read at start-up, because the application may clear its environment.
const std::string& socket_path() {
  static const std::string& path = *[] {
    const char* value = secure_getenv(kSocketVariable);
    const auto in_child = [] {
      tables.unlock();
      process = 0;
      thread_id = 0;
      ++depth;
    };
    if (value != nullptr) pthread_atfork([] { tables.lock(); }, [] { tables.unlock(); }, in_child);
    return new std::string(value == nullptr ? "" : value);
  }();
  return path;
}

bool has_mark(std::string_view mark) {
  return std::string_view(socket_path()).substr(socket_path().rfind('/') + 1).contains(mark);
}

bool is_watched() { return !socket_path().empty(); }

std::unique_lock<std::mutex> lock_tables() { return std::unique_lock(tables); }

uint32_t fork_depth() { return depth.load(std::memory_order_relaxed); }

std::optional<Reply> tell(std::string_view kind, const Records& records, std::string_view model) {
  const int earlier_error = errno;
  const uint64_t start = begin_span(Activity::Wait);
  const auto reply = exchange(kind, records, model);
  end_span(Activity::Wait, 0, start);
  errno = earlier_error;
  return reply;
}

std::optional<Reply> submit(std::string_view kind, const Records& records, std::string_view model) {
  if (!is_strict()) return tell(kind, records, model);
  const int earlier_error = errno;
  const uint64_t start = begin_span(Activity::Wait);
  const auto reply = insist(kind, records, model);
  end_span(Activity::Wait, 0, start);
  errno = earlier_error;
  return reply;
}

void before_stopping(void (*flush)()) { flush_before_stopping = flush; }

void count_lost_session() {
  if (Ring* shared = ring) ++shared->lost_sessions;
}

uint64_t begin_span(Activity activity, uint16_t subject) {
  if (process == 0 && !say_hello()) return 0;
  const uint64_t time = now();
  return push({.activity = activity, .subject = subject, .start = time, .time = time}, Ring::kRoomToBegin) ? time : 0;
}

void end_span(Activity activity, uint16_t subject, uint64_t start, Mark mark) {
  if (start == 0 || process == 0) return;
  push({.activity = activity, .mark = mark, .subject = subject, .start = start, .time = now()}, Ring::kSize);
}

}  // namespace whereran::hook
