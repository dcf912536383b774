#include "watch/watcher.hpp"

#include <sys/resource.h>

#include <thread>

#include "host/container.hpp"
#include "host/machine.hpp"
#include "report/formats.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/process.hpp"
#include "util/units.hpp"
#include "watch/gpu_feed.hpp"
#include "watch/listener.hpp"
#include "watch/metrics_server.hpp"
#include "watch/referee.hpp"
#include "watch/review_files.hpp"

namespace whereran {
namespace {

/// Whoever sent SIGTERM is waiting, and will soon send SIGKILL.
constexpr double kHurriedMilliseconds = 3000;
/// Helpers such as Python's resource tracker end just after their parent.
constexpr double kStragglerMilliseconds = 1000;

/// Only an interpreter's first argument is known to be a program. Any other may name a private file.
std::string short_command(const Strings& command) {
  std::string text = base_name(command[0]);
  const bool names_module = command.size() > 2 && text.starts_with("python") && command[1] == "-m";
  if (names_module) return fmt("{} -m {}", text, command[2]);
  const bool is_interpreter = is_one_of(text.substr(0, text.find_first_of("0123456789")),
                                        {"python", "pypy", "node", "nodejs", "bun", "sh", "bash", "ruby", "perl"});
  const bool names_script = is_interpreter && command.size() > 1 && is_file(command[1]);
  return names_script ? fmt("{} {}", text, base_name(command[1])) : text;
}

/// The application has its own limit by now.
void allow_more_descriptors() {
  constexpr rlim_t kEnough = 65536;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kEnough));
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// Keeps the ring from filling, and rests while little comes.
void keep_up(Scene& scene) {
  constexpr double kBurialMilliseconds = 100;
  constexpr double kPruningMilliseconds = 1000;
  std::unique_lock lock(scene.mutex);
  for (Stopwatch burial, pruning; !scene.has_ended;) {
    const bool is_busy = scene.catch_up() > protocol::Ring::kSize / 64;
    if (burial.milliseconds() > kBurialMilliseconds) {
      scene.bury_the_dead();
      burial = {};
    }
    if (pruning.milliseconds() > kPruningMilliseconds) {
      scene.forget_ended_processes();
      pruning = {};
    }
    scene.changed.wait_for(lock, std::chrono::milliseconds(is_busy ? 5 : 20));
  }
}

void note_crash(const Scene& scene, Exit exit, WatchEvidence& watch) {
  if (!exit.is_signal || !has(std::array{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}, exit.number)) return;
  for (const protocol::Event& event : scene.timeline.open()) {
    const bool is_in_ort = event.activity != protocol::Activity::Stage && event.activity != protocol::Activity::Wait;
    if (!is_in_ort || !std::cmp_equal(event.process, scene.application)) continue;
    watch.crashed_in = event.activity == protocol::Activity::Load ? Spent::Loading : Spent::Inference;
    watch.crashed_beside = event.thread != event.process || event.activity == protocol::Activity::AsyncRun;
    if (!watch.crashed_beside) return;
  }
}

class Watcher {
 public:
  explicit Watcher(const WatchRequest& request) : request_(request) {
    scene_.ledger.keeps_every_model = !listed_.empty();
    if (request.metrics_address.empty()) return;
    metrics_.emplace(request.metrics_address, [this] { return render_metrics(referee_->present(), gpus_.latest()); });
    if (request.metrics_address.ends_with(":0")) request.on_remark("metrics are at " + metrics_->url());
  }

  WatchResult run() {
    Launched application(request_.command, kit_.variables(), [this](pid_t pid) { kit_.remove_when_unused(pid); });
    scene_.application = application.pid();
    allow_more_descriptors();
    std::thread listening([&] { listener_.run(); });
    std::thread reading([&] { keep_up(scene_); });
    result_.evidence.machine = describe_machine();
    watch_.container = describe_container();
    const ReviewSettings reviews{request_.policy, result_.evidence.machine, request_.timeout_seconds,
                                 kit_.private_folder(), [&] { return is_cut_short(); }};
    referee_.emplace(scene_, listed_, Referee::Settings{reviews, command_, request_.on_news});
    std::thread judging([&] { referee_->run(); });
    std::thread serving;
    std::thread sampling;
    if (metrics_) serving = std::thread([&] { metrics_->run(); });
    if (metrics_ || request_.samples_gpus) sampling = std::thread([&] { sample_gpus(); });

    result_.exit = application.wait();
    note_end(application);
    listener_.stop();
    if (metrics_) metrics_->stop();
    for (std::thread* thread : {&listening, &reading, &judging, &serving, &sampling}) {
      if (thread->joinable()) thread->join();
    }
    scene_.held.clear();
    conclude(application);
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_cut_short() const {
    const uint64_t ended = ended_at_;
    return ended != 0 && (is_interrupted() || (is_hurried_ && (protocol::now() - ended) / 1e6 > kHurriedMilliseconds));
  }

  void sample_gpus() {
    const auto pids = [&] {
      const std::scoped_lock lock(scene_.mutex);
      return scene_.ledger.processes();
    };
    gpus_.run(kit_.private_folder(), pids, [&] { return ended_at_ != 0; });
  }

  void note_end(const Launched& application) {
    const std::scoped_lock lock(scene_.mutex);
    is_hurried_ = application.was_told_to_end();
    ended_at_ = protocol::now();
    scene_.catch_up();
    note_crash(scene_, result_.exit, watch_);
    while (!scene_.timeline.open().empty()) scene_.timeline.end_process(scene_.timeline.open()[0].process, ended_at_);
    scene_.timeline.advance(ended_at_);
    watch_.application = {.command = command_,
                          .was_stopped = scene_.is_stopping,
                          .wall_ms = scene_.timeline.wall() / 1e6,
                          .time = scene_.time_parts(),
                          .slice_ms = scene_.timeline.slice() / 1e6,
                          .gpus = gpus_.histories()};
    if (result_.exit.is_signal) {
      watch_.application.signal = signal_text(result_.exit.number);
    } else {
      watch_.application.exit_status = result_.exit.number;
    }
    scene_.has_ended = true;
    scene_.changed.notify_all();
  }

  void conclude(Launched& application) {
    request_.on_end();
    for (const Stopwatch waited; kit_.is_in_use() && waited.milliseconds() < kStragglerMilliseconds;) usleep(2000);
    Ledger& ledger = scene_.ledger;
    scene_.forget_ended_processes();
    // When a service is told to end, a helper that has no session, such as a log shipper, may be the last to go.
    watch_.left_processes = kit_.is_in_use() && !(is_hurried_ && ledger.processes().empty());
    ledger.flush_failures();
    // After SIGTERM, the service that takes this one's place may be on the GPU already.
    referee_->conclude(is_hurried_ || !ledger.processes().empty() ? Depth::Aside : Depth::Reasons);
    for (size_t entry = 0; entry < ledger.entries.size(); ++entry) {
      if (ledger.entries[entry].is_vacant) continue;
      result_.evidence.sessions.emplace_back(ledger.evidence(static_cast<uint16_t>(entry), scene_.timeline))
          .request.assigned.clear();
    }
    referee_->describe_coverage(watch_);
    watch_.lost_spans = scene_.ring.lost_spans() + scene_.timeline.lost_spans();
    result_.evidence.command = Command::Watch;
    result_.evidence.watch = watch_;
    finish_trace();
    if (!kit_.is_in_use()) return;
    kit_.leave();
    application.leave();
  }

  void finish_trace() {
    try {
      if (scene_.trace && scene_.trace->finish())
        request_.on_remark(fmt("the trace has only the first {} spans", count_text(Trace::kMostSpans)));
    } catch (const InputError& error) {
      result_.trace_error = error.what();
    }
  }

  const WatchRequest& request_;
  const std::string command_ = short_command(request_.command);
  ListedModels listed_{request_.listed};
  Kit kit_{request_.policy.is_strict};
  Scene scene_{request_.trace_path};
  Listener listener_{kit_, scene_, listed_, request_.policy};
  std::optional<Referee> referee_;
  GpuFeed gpus_;
  std::optional<MetricsServer> metrics_;
  WatchResult result_;
  WatchEvidence watch_;
  std::atomic<uint64_t> ended_at_ = 0;
  std::atomic<bool> is_hurried_ = false;
};

}  // namespace

WatchResult watch_application(const WatchRequest& request) {
  reserve_standard_streams();
  return Watcher(request).run();
}

Evidence inspect_session(std::string_view message, int pid, const std::string& model_copy, double timeout_seconds) {
  const ScratchFolder scratch;
  Ledger ledger;
  ledger.keeps_every_model = true;
  ledger.add_session(read_sighting(read_records(message), pid, false), model_copy);
  const Ledger::Group& group = ledger.groups[0];
  Review review{ledger.evidence(0, Timeline(0)), Depth::Inspection};
  review.session.request.timeout_seconds = timeout_seconds;
  SessionEvidence session = review_with_files(review, group.files, group.sighting, scratch.path(), {});
  session.request.assigned.clear();
  return {.command = Command::Inspect, .machine = describe_machine(), .sessions = {std::move(session)}};
}

}  // namespace whereran
