#include "watch/listener.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "util/error.hpp"

namespace whereran {
namespace {

using protocol::Order;
using protocol::Reply;

/// A process that stops in the middle of a message holds the others up for this long.
constexpr int kPatienceSeconds = 2;
constexpr size_t kMostStages = 256;

Sighting sighting_from(const UnixSocket& socket, const std::vector<Record>& records) {
  const auto [pid, user] = socket.peer();
  const bool is_other_user = user.id != geteuid();
  Sighting sighting = read_sighting(records, pid, is_other_user && geteuid() != 0);
  if (is_other_user) sighting.surroundings.user = user;
  return sighting;
}

/// A message that is read without enough descriptors would be judged without its model and its process. Its sender
/// can wait.
void wait_for_descriptors(int any, const std::atomic<bool>& is_stopped) {
  constexpr double kLongestMilliseconds = 30'000;
  const auto has_enough = [&] {
    std::array<Descriptor, 24> spare;
    for (Descriptor& copy : spare) copy = Descriptor(fcntl(any, F_DUPFD_CLOEXEC, 0));
    return static_cast<bool>(spare.back());
  };
  for (const Stopwatch waited; !has_enough() && !is_stopped && waited.milliseconds() < kLongestMilliseconds;)
    usleep(20'000);
}

}  // namespace

Listener::Listener(const Kit& kit, Scene& scene, const ListedModels& listed, const Policy& policy)
    : kit_(kit),
      scene_(scene),
      listed_(listed),
      is_strict_(policy.is_strict),
      stops_at_loss_(policy.is_strict && !has(policy.allow, Code::Unobserved)),
      socket_(UnixSocket::listen(kit.socket())) {
  if (socket_) return;
  throw InputError(fmt("cannot make a socket in {}: {}", parent_folder(kit.socket()), system_error_text()),
                   "set WHERERAN_TMPDIR to a folder on a local file system");
}

void Listener::run() {
  constexpr int kLookMilliseconds = 200;
  while (!is_stopped_) {
    try {
      pollfd waiting{socket_.get(), POLLIN, 0};
      if (poll(&waiting, 1, kLookMilliseconds) <= 0) {
        if (!exists(kit_.socket())) restore_socket();
        continue;
      }
      wait_for_descriptors(socket_.get(), is_stopped_);
      UnixSocket socket = socket_.accept(kPatienceSeconds);
      if (!socket && !is_stopped_) usleep(10'000);
      if (socket) answer(std::move(socket));
    } catch (const std::exception&) {
      const std::scoped_lock lock(scene_.mutex);
      add_few(scene_.hook_errors, "a message from the hook could not be read");
    }
  }
}

void Listener::restore_socket() {
  const UnixSocket fresh = kit_.restore() ? UnixSocket::listen(kit_.socket()) : UnixSocket();
  // Under the same number, which stop() uses from another thread.
  if (fresh && dup3(fresh.get(), socket_.get(), O_CLOEXEC) >= 0) return;
  const std::scoped_lock lock(scene_.mutex);
  add_few(scene_.hook_errors, "whereran's scratch folder was removed, and could not be made again");
}

void Listener::stop() {
  is_stopped_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
}

void Listener::answer(UnixSocket socket) {
  uint32_t size = 0;
  if (!socket.receive(&size, sizeof(size)) || size > protocol::kLargestMessage) return;
  std::string message(size, '\0');
  if (!socket.receive(message.data(), size)) return;
  const std::vector<Record> records = read_records(message);
  const std::string_view kind = records[0].tag;
  const int pid = socket.peer().pid;
  Reply reply{.process = static_cast<uint32_t>(pid)};
  if (kind == "session") reply.subject = add_session(socket, records).value_or(protocol::kNoSubject);

  std::unique_lock lock(scene_.mutex);
  if (kind == "hello") scene_.watched.insert(pid);
  if (kind == "session" && reply.subject == protocol::kNoSubject)
    add_few(scene_.losses, fmt("it made more than {} kinds of session", Ledger::kMostGroups));
  if (kind == "hello" && scene_.trace)
    scene_.trace->name_process(pid, trim(read_text(fmt("/proc/{}/comm", pid)).value_or("")));
  if (kind == "failure") scene_.ledger.add_failure(sighting_from(socket, records));
  if (const auto noted = note(records, pid)) reply.subject = *noted;
  const uint16_t entry = reply.subject;
  if (kind == "stage") reply.subject = number_of_stage(std::string(find_record(records, "name").key));
  const bool is_stopping = scene_.is_stopping || (stops_at_loss_ && !scene_.losses.empty());
  if (is_stopping && kind != "released") reply.order = Order::Stop;
  if (entry != protocol::kNoSubject && (scene_.ledger.entries[entry].is_urgent || scene_.being_judged == entry)) {
    scene_.changed.notify_all();
    if (is_strict_ && !is_stopping && !is_one_of(kind, {"released", "shapes", "run-failed"}))
      return scene_.held.push_back({std::move(socket), reply});
  }
  lock.unlock();
  if (socket.send(&reply, sizeof(reply), kind == "hello" ? scene_.ring.descriptor() : -1) || kind != "hello") return;
  if (char last = 0; !socket.receive(&last, 1) || last != protocol::kGaveUp) return;
  lock.lock();
  add_few(scene_.hook_errors, "a process that uses ONNX Runtime gave up waiting for whereran");
}

std::optional<uint16_t> Listener::add_session(const UnixSocket& socket, const std::vector<Record>& records) {
  Sighting sighting = sighting_from(socket, records);
  sighting.listed_stamp = listed_.stamp();
  std::unique_lock lock(scene_.mutex);
  scene_.ledger.take_failures(sighting);
  std::optional<std::string> copy;
  if (scene_.ledger.wants_model(sighting)) {
    lock.unlock();
    copy = receive_model(socket, sighting.model_size);
    lock.lock();
  }
  return scene_.ledger.add_session(std::move(sighting), copy.value_or(""));
}

std::optional<std::string> Listener::receive_model(const UnixSocket& socket, uint64_t size) {
  const std::string path = fmt("{}/model-{}", kit_.private_folder(), ++models_);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const Reply request{.order = Order::SendModel};
  if (!file || !socket.send(&request, sizeof(request))) return std::nullopt;
  // All of it is read even if the disk is full, because the application is sending.
  bool is_whole = true;
  for (std::string block; size > 0; size -= block.size()) {
    block.resize(std::min<uint64_t>(size, 1U << 18U));
    const bool arrived = socket.receive(block.data(), block.size());
    is_whole = is_whole && arrived && write_all(file.get(), block);
    if (!arrived) break;
  }
  if (!is_whole) unlink(path.c_str());
  return is_whole ? std::optional(path) : std::nullopt;
}

/// Returns the entry that the message is about, if any.
std::optional<uint16_t> Listener::note(const std::vector<Record>& records, int pid) {
  const std::string_view kind = records[0].tag;
  const std::string error(find_record(records, "error").key);
  if (kind == "importing") scene_.importing[pid] = protocol::now();
  if (kind == "loaded") {
    const Record runtime = find_record(records, "runtime");
    if (!runtime.key.empty()) add_few(scene_.runtimes, fmt("{} in {}", runtime.value, runtime.key));
    const std::string lost(find_record(records, "lost").key);
    if (!lost.empty()) add_few(scene_.losses, lost);
    if (!lost.empty() || !find_record(records, "python").tag.empty()) scene_.importing.erase(pid);
    if (!error.empty()) add_few(scene_.hook_errors, error);
  }
  Ledger& ledger = scene_.ledger;
  const int64_t subject = parse_integer(find_record(records, "subject").key).value_or(-1);
  if (subject < 0 || subject >= std::ssize(ledger.entries)) return std::nullopt;
  const auto entry = static_cast<uint16_t>(subject);
  if (ledger.entries[entry].is_vacant) return std::nullopt;
  if (kind == "ran") ledger.note_run(entry, pid, records);
  if (kind == "run-failed") ledger.note_failed_run(entry, error);
  if (kind == "shapes") ledger.note_shapes(entry, read_shapes(records));
  if (kind == "run-after-fork") ledger.note_fork(entry);
  if (kind == "released") ledger.note_release(entry, pid);
  return entry;
}

uint16_t Listener::number_of_stage(const std::string& name) {
  Strings& names = scene_.stage_names;
  if (names.size() < kMostStages) add_unique(names, name);
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? protocol::kNoSubject : static_cast<uint16_t>(found - names.begin());
}

}  // namespace whereran
