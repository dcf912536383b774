#include "watch/listener.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace whereran::watch {
namespace {

/// A process that stops in the middle of a message holds the others up for this long.
constexpr int kPatienceSeconds = 2;

ObservedSession session_from(const os::UnixSocket& socket, const std::vector<Record>& records) {
  const auto [pid, user] = socket.peer();
  const bool is_other_user = user.id != geteuid();
  ObservedSession observed = read_session(records, pid, is_other_user && geteuid() != 0);
  if (is_other_user) observed.surroundings.user = user;
  return observed;
}

/// A message that is read without enough descriptors would be judged without its model and its process. Its sender
/// can wait.
void wait_for_descriptors(int any, const std::atomic<bool>& is_stopped) {
  constexpr double kLongestMilliseconds = 30'000;
  const auto has_enough = [&] {
    std::array<os::Descriptor, 24> spare;
    for (os::Descriptor& copy : spare) copy = os::Descriptor(fcntl(any, F_DUPFD_CLOEXEC, 0));
    return static_cast<bool>(spare.back());
  };
  for (const os::Stopwatch waited; !has_enough() && !is_stopped && waited.milliseconds() < kLongestMilliseconds;)
    usleep(20'000);
}

}  // namespace

Listener::Listener(const HookFolder& folder, StateOwner& state, const ListedModels& listed, Recorder* recorder)
    : hook_folder_(folder),
      state_(state),
      listed_(listed),
      recorder_(recorder),
      socket_(os::UnixSocket::listen(folder.socket())) {
  if (socket_) return;
  throw InputError(fmt("cannot make a socket in {}: {}", os::parent_folder(folder.socket()), os::system_error_text()),
                   "set WHERERAN_TMPDIR to a folder on a local file system");
}

void Listener::run() {
  constexpr int kLookMilliseconds = 200;
  while (!is_stopped_) {
    try {
      pollfd waiting{socket_.get(), POLLIN, 0};
      if (poll(&waiting, 1, kLookMilliseconds) <= 0) {
        if (!os::exists(hook_folder_.socket())) restore_socket();
        continue;
      }
      wait_for_descriptors(socket_.get(), is_stopped_);
      os::UnixSocket socket = socket_.accept(kPatienceSeconds);
      if (!socket && !is_stopped_) usleep(10'000);
      if (socket) answer(std::move(socket));
    } catch (const std::exception&) {
      state_.ask(&WatchState::note_blind_spot, "a message from the hook could not be read");
    }
  }
}

void Listener::restore_socket() {
  const os::UnixSocket fresh =
      hook_folder_.restore() ? os::UnixSocket::listen(hook_folder_.socket()) : os::UnixSocket();
  // Under the same number, which stop() uses from another thread.
  if (fresh && dup3(fresh.get(), socket_.get(), O_CLOEXEC) >= 0) return;
  state_.ask(&WatchState::note_blind_spot, "whereran's scratch folder was removed, and could not be made again");
}

void Listener::stop() {
  is_stopped_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
}

void Listener::answer(os::UnixSocket socket) {
  uint32_t size = 0;
  if (!socket.receive(&size, sizeof(size)) || size > hook::kLargestMessage) return;
  std::string bytes(size, '\0');
  if (!socket.receive(bytes.data(), size)) return;
  HookMessage message{.pid = socket.peer().pid, .records = read_records(bytes)};
  const std::string_view kind = message.records[0].tag;
  if (recorder_ != nullptr && is_one_of(kind, {"offer", "values", "unrecorded"}))
    return answer_for_recorder(socket, bytes, message.records);
  if (kind == "session" || kind == "failure") message.session = session_from(socket, message.records);
  if (message.session && hook_folder_.modes().predicts) take_as_predicted(*message.session);
  if (kind == "session") {
    message.session->listed_stamp = listed_.stamp();
    if (state_.ask(&WatchState::prepare_session, *message.session))
      message.model_copy = receive_bytes(socket, message.session->model_size).value_or("");
  }
  message.socket = std::move(socket);
  // The state takes the session, and may soon remove the copy of its model.
  const auto recorded = recorder_ != nullptr && kind == "session" ? message.session : std::nullopt;
  const auto model =
      recorded && !message.model_copy.empty() ? std::make_shared<os::KeptFile>(message.model_copy) : nullptr;
  const std::optional<hook::Reply> reply = state_.ask(&WatchState::take, message);
  if (recorded) recorder_->note_session(message.subject, *recorded, model);
  const int ring = kind == "hello" ? state_.ask(&WatchState::ring_descriptor) : -1;
  if (!reply || message.socket.send(&*reply, sizeof(*reply), ring) || kind != "hello") return;
  if (char last = 0; message.socket.receive(&last, 1) && last == hook::kGaveUp)
    state_.ask(&WatchState::note_blind_spot, "a process that uses ONNX Runtime gave up waiting for whereran");
}

void Listener::answer_for_recorder(const os::UnixSocket& socket, const std::string& message,
                                   const std::vector<Record>& records) {
  const std::string_view kind = records[0].tag;
  const bool is_wanted = kind != "unrecorded" && recorder_->wants(records);
  if (kind == "unrecorded") recorder_->note_unrecorded(records);
  if (is_wanted && kind == "values") {
    const auto size = static_cast<uint64_t>(parse_integer(find_record(records, "bytes").key).value_or(0));
    if (const auto file = receive_bytes(socket, size)) recorder_->take(message, *file);
  }
  const hook::Reply reply{.order = is_wanted && kind == "offer" ? hook::Order::SendValues : hook::Order::Go};
  std::ignore = socket.send(&reply, sizeof(reply));
}

std::optional<std::string> Listener::receive_bytes(const os::UnixSocket& socket, uint64_t size) {
  const std::string path = fmt("{}/model-{}", hook_folder_.private_folder(), ++files_);
  const os::Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const hook::Reply request{.order = hook::Order::SendBytes};
  if (!file || !socket.send(&request, sizeof(request))) return std::nullopt;
  // All of it is read even if the disk is full, because the application is sending.
  bool is_whole = true;
  for (std::string block; size > 0; size -= block.size()) {
    block.resize(std::min<uint64_t>(size, 1U << 18U));
    const bool arrived = socket.receive(block.data(), block.size());
    is_whole = is_whole && arrived && os::write_all(file.get(), block);
    if (!arrived) break;
  }
  if (!is_whole) unlink(path.c_str());
  return is_whole ? std::optional(path) : std::nullopt;
}

}  // namespace whereran::watch
