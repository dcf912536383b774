#include "watch/listener.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "util/error.hpp"

namespace whereran {
namespace {

using protocol::Order;
using protocol::Reply;

/// A process that stops in the middle of a message holds the others up for this long.
constexpr int kPatienceSeconds = 2;
constexpr size_t kMostStages = 256;
constexpr size_t kMostTexts = 8;

bool is_foreign(const UnixSocket& socket) { return socket.peer().user != geteuid(); }

void add_few(Strings& texts, const std::string& text) {
  if (texts.size() < kMostTexts) add_unique(texts, text);
}

}  // namespace

Listener::Listener(const Kit& kit, Scene& scene, bool is_strict)
    : kit_(kit), scene_(scene), is_strict_(is_strict), socket_(UnixSocket::listen(kit.socket())) {
  if (socket_) return;
  throw InputError(fmt("cannot make a socket in {}: {}", parent_folder(kit.socket()), system_error_text()),
                   "set WHERERAN_TMPDIR to a folder on a local file system");
}

void Listener::run() {
  while (!is_stopped_) {
    try {
      UnixSocket socket = socket_.accept(kPatienceSeconds);
      if (!socket && !is_stopped_) usleep(10'000);
      if (socket) answer(std::move(socket));
    } catch (const std::exception& error) {
      const std::scoped_lock lock(scene_.mutex);
      add_few(scene_.hook_errors, fmt("a message from the hook could not be read: {}", error.what()));
    }
  }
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
  if (kind == "hello" && scene_.trace)
    scene_.trace->name_process(pid, trim(read_text(fmt("/proc/{}/comm", pid)).value_or("")));
  if (kind == "failure") scene_.ledger.add_failure(read_sighting(records, pid, is_foreign(socket)));
  if (const auto noted = note(records, pid)) reply.subject = *noted;
  const uint16_t entry = reply.subject;
  if (kind == "stage") reply.subject = number_of_stage(std::string(find_record(records, "name").key));
  if (scene_.is_stopping && kind != "released") reply.order = Order::Stop;
  if (entry != protocol::kNoSubject && (scene_.ledger.entries[entry].is_urgent || scene_.being_judged == entry)) {
    scene_.changed.notify_all();
    if (is_strict_ && !scene_.is_stopping && !is_one_of(kind, {"released", "shapes"}))
      return scene_.held.push_back({std::move(socket), reply});
  }
  lock.unlock();
  if (socket.send(&reply, sizeof(reply), kind == "hello" ? scene_.ring.descriptor() : -1) || kind != "hello") return;
  lock.lock();
  add_few(scene_.hook_errors, "a process that uses ONNX Runtime gave up waiting for whereran, or was killed as it did");
}

std::optional<uint16_t> Listener::add_session(const UnixSocket& socket, const std::vector<Record>& records) {
  Sighting sighting = read_sighting(records, socket.peer().pid, is_foreign(socket));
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
  if (kind == "importing") ++scene_.unanswered_imports;
  if (kind == "loaded") {
    const Record runtime = find_record(records, "runtime");
    if (!runtime.key.empty()) add_few(scene_.runtimes, fmt("{} in {}", runtime.value, runtime.key));
    if (!find_record(records, "python").tag.empty()) --scene_.unanswered_imports;
    if (!error.empty()) add_few(scene_.hook_errors, error);
  }
  Ledger& ledger = scene_.ledger;
  const int64_t subject = parse_integer(find_record(records, "subject").key).value_or(-1);
  if (subject < 0 || subject >= std::ssize(ledger.entries)) return std::nullopt;
  const auto entry = static_cast<uint16_t>(subject);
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
