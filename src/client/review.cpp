#include "client/review.hpp"

#include "client/collect.hpp"
#include "evidence/json/json.hpp"
#include "host/libraries/libraries.hpp"
#include "host/libraries/packages.hpp"
#include "host/machine.hpp"
#include "model/model_file.hpp"
#include "os/file.hpp"
#include "os/own_process.hpp"
#include "placement/assigned.hpp"

namespace whereran::client {
namespace {

using protocol::Depth;

/// These make ORT write to the application's files, or hold addresses in its memory.
bool is_for_application_only(const std::pair<const std::string, std::string>& option) {
  const std::string key = lower(option.first);
  const bool is_pointer = contains_any(key, {"compute_stream", "gpu_external_", "migraphx_external_", "dawnproctable",
                                             "webgpuinstance", "webgpudevice", "deviceid", "_bytestream"}) ||
                          key == "context";
  const bool writes = contains_any(key, {"cache_", "_cache", "dump", "ep.context", "ep_context", "optimized_model",
                                         "save_", "_to_file", "debug_layout", "share_ep"});
  return is_pointer || writes || key.contains("_bytes_");
}

class Reviewer {
 public:
  explicit Reviewer(protocol::Review review)
      : review_(std::move(review)), session_(review_.session), seen_(session_.seen) {}

  SessionEvidence run() {
    // This machine's libraries and driver have no part in a prediction.
    const bool has_only_cpu = std::ranges::all_of(loaded(), [](const ProviderChoice& own) { return own.id == kCpu; });
    if (session_.plan.predicts) predict();
    if (session_.plan.predicts || (session_.watched->is_under_prediction && has_only_cpu)) {
      session_.setup = {.packages = host::describe_packages(host::live_files(), seen_.runtime->path)};
      return session_;
    }
    const bool asked_for_none = seen_.attempts.empty() && seen_.timing.load_ms;
    if (asked_for_none && may_use_devices() && !session_.watched->usable) try_usable_providers();
    if (may_use_devices()) ask_why_providers_failed();
    if (!has_only_cpu && seen_.timing.load_ms) find_placement();
    const bool wants_setup = !session_.setup || (may_use_devices() && !session_.setup->trial);
    if (wants_setup && (has_only_cpu || went_wrong(session_, host::describe_machine()))) {
      SessionEvidence probe = session_;
      probe.request = request({});
      for (const ProviderAttempt& attempt : seen_.attempts) probe.request.providers.push_back(usable(attempt.choice));
      const std::string& own = seen_.runtime->path;
      session_.setup =
          collect_setup(probe, os::exists(own) ? own : review_.runtime_file,
                        may_use_devices() && has_runtime() ? Trials::Allowed : Trials::Forbidden, context_);
    }
    return session_;
  }

 private:
  [[nodiscard]] bool may_use_devices() const { return review_.depth != Depth::Aside; }
  [[nodiscard]] bool has_runtime() const { return !review_.runtime_file.empty(); }

  [[nodiscard]] std::vector<ProviderChoice> loaded() const {
    std::vector<ProviderChoice> choices;
    for (const ProviderChoice& choice : loaded_providers(seen_.attempts)) choices.push_back(usable(choice));
    return choices;
  }

  /// With the application's settings, and its model as it is now to be found.
  [[nodiscard]] SessionSpec request(std::vector<ProviderChoice> providers) const {
    SessionSpec made = session_.request;
    made.model = review_.model_file.empty() ? made.model : review_.model_file;
    made.runtime.library = review_.runtime_file;
    made.providers = std::move(providers);
    std::erase_if(made.session_config, is_for_application_only);
    return made;
  }

  [[nodiscard]] std::optional<SessionEvidence> try_loading(std::vector<ProviderChoice> providers) const {
    SessionSpec trial = request(std::move(providers));
    trial = {.runtime = trial.runtime,
             .providers = trial.providers,
             .provider_libraries = trial.provider_libraries,
             .timeout_seconds = trial.timeout_seconds};
    try {
      if (has_runtime()) return run_job({trial, protocol::LoadTask{}}, context_).session;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the trial then tells nothing.
    }
    return std::nullopt;
  }

  void try_usable_providers() {
    const auto is_candidate = [](const std::string& id) {
      return find_provider(id) != nullptr && find_provider(id)->automatic_rank > 0;
    };
    if (std::ranges::none_of(seen_.runtime->built_in, is_candidate) && session_.request.runtime.plugins.empty()) return;
    const auto trial = try_loading({});
    if (!trial) return;
    Strings& ids = session_.watched->usable.emplace();
    for (const ProviderAttempt& attempt : trial->seen.attempts) {
      if (attempt.outcome == Load::Loaded && trial->seen.timing.load_ms) ids.push_back(attempt.choice.id);
    }
    // For all that is known, the session asked for these, and met the same faults.
    if (ids.empty() && session_.watched->request_is_unknown) seen_.attempts = trial->seen.attempts;
  }

  /// The loader's reason goes only to the application's log, and Python does not even raise an error.
  void ask_why_providers_failed() {
    for (ProviderAttempt& attempt : seen_.attempts) {
      const auto is_telling = [](const std::string& message) {
        return !message.ends_with("Failed to load shared library");
      };
      if (attempt.outcome != Load::Failed || std::ranges::any_of(attempt.messages, is_telling)) continue;
      const auto trial = try_loading({usable(attempt.choice)});
      if (!trial || trial->seen.attempts.empty() || trial->seen.attempts[0].messages.empty()) continue;
      attempt.messages = trial->seen.attempts[0].messages;
    }
  }

  void predict() {
    seen_.gaps.clear();
    if (review_.model_file.empty()) return seen_.gaps.push_back("the model could not be read again");
    if (!has_runtime()) return seen_.gaps.push_back("this runtime has no shared library that a worker could load");
    std::vector<ProviderChoice> providers = loaded();
    std::erase_if(providers, [](const ProviderChoice& own) { return own.id != kCpu && own.id != kPredictable; });
    SessionSpec spec = request(providers);
    spec.runtime.preloaded.clear();
    try {
      SessionEvidence worker = with_some_shapes({spec, protocol::CheckTask{session_.plan}});
      worker.plan = session_.plan;
      take_prediction(worker, session_);
    } catch (const InputError& error) {
      const auto refusal = between(error.error().message, fmt("<<providers>> {}: ", kPredictable), "");
      if (!refusal) return seen_.gaps.push_back(fmt("the session could not be made again: {}", error.what()));
      for (ProviderAttempt& attempt : seen_.attempts) {
        if (attempt.choice.id == kPredictable)
          std::tie(attempt.outcome, attempt.messages) = std::pair(Load::Failed, Strings{std::string(*refusal)});
      }
    }
  }

  void find_placement() {
    seen_.gaps.clear();
    std::vector<Assignment>& assigned = session_.record.assigned;
    const bool is_inspection = review_.depth == Depth::Inspection;
    // Only the worker's run says which device an inspected session has.
    const std::optional<DeviceUse> own = is_inspection ? std::exchange(seen_.devices, std::nullopt) : std::nullopt;
    if (!is_inspection && placement::needs_no_edges(session_.record, nullptr)) return;
    if (review_.model_file.empty()) return seen_.gaps.push_back("the model could not be read again");
    if (model::is_ort_model(os::read_text(review_.model_file, 8).value_or(""))) {
      assigned.clear();
      session_.graph.reset();
    }
    if (!has_runtime()) return seen_.gaps.push_back("this runtime has no shared library that a worker could load");
    const auto providers = loaded();
    const auto compiler = std::ranges::find_if(providers, compiles, &ProviderChoice::id);
    const bool must_compile = compiler != providers.end() && review_.depth == Depth::Compilation;
    if (must_compile) assigned.clear();
    if (assigned.empty() && compiler != providers.end() && review_.depth < Depth::Compilation) {
      return seen_.gaps.push_back(
          fmt("ONNX Runtime records it only from 1.24, and {} would have to compile the model again", compiler->id));
    }
    if (assigned.empty() && review_.depth < Depth::Reasons) {
      return seen_.gaps.push_back(
          "ORT records it only for .onnx models and from 1.24, so it is read once the application has left the GPU");
    }
    try {
      const auto says_it_all = [&] {
        const model::OnnxModel model = model::read_onnx_model(review_.model_file, "");
        return placement::needs_no_edges(session_.record, &model.graph);
      };
      if (session_.graph && !assigned.empty() && !is_inspection && says_it_all()) {
        session_.graph->detail = Detail::Whole;
        return;
      }
      protocol::Task task = protocol::EdgesTask{session_.record};
      if (review_.depth >= Depth::Reasons) task = protocol::ReplayTask{session_.record};
      if (must_compile) task = protocol::PlacementTask{};
      if (is_inspection) task = protocol::InspectTask{session_.record};
      adopt(with_some_shapes({request(providers), task}), own);
    } catch (const InputError& error) {
      seen_.gaps.push_back(fmt("the session could not be made again: {}", error.what()));
    }
  }

  /// The application's own shapes may be those of a run that failed.
  [[nodiscard]] SessionEvidence with_some_shapes(protocol::Job job) const {
    try {
      return run_job(job, context_).session;
    } catch (const InputError&) {
      if (job.session.inputs.shapes.empty()) throw;
    }
    job.session.inputs.shapes.clear();
    return run_job(job, context_).session;
  }

  void adopt(SessionEvidence worker, const std::optional<DeviceUse>& own) {
    seen_.gaps = worker.seen.gaps;
    // Until it probes, a worker's graph may be one that it has yet to compare with the application's.
    if (worker.ending.end != End::Finished && worker.ending.step != Step::Probing) {
      return seen_.gaps.push_back(fmt("the worker that makes the session again {} while {}", name_of(worker.ending.end),
                                      name_of(worker.ending.step)));
    }
    if (session_.record.assigned.empty() && !has_every_provider(worker.seen))
      return add_unique(seen_.gaps, std::string("a provider that loaded in the application does not load in a worker"));
    if (!worker.graph) return;
    session_.graph = std::move(worker.graph);
    if (review_.depth != Depth::Inspection) return;
    seen_.inputs = worker.seen.inputs;
    seen_.timing = worker.seen.timing;
    seen_.run_failure = worker.seen.run_failure;
    // The worker proves that a run works, and the application's own process which devices it holds.
    if (!worker.seen.devices || !own) return;
    DeviceUse& use = seen_.devices.emplace(*worker.seen.devices);
    use.open_nodes = own->open_nodes;
    if (use.software_threads.empty() && !own->software_threads.empty()) use.vulkan_selected.clear();
    use.software_threads = own->software_threads;
    const auto is_openvino = [](const ProviderChoice& choice) {
      return choice.descriptor().proof == Proof::OpenVinoDevice;
    };
    // The worker chose a device of its own for OpenVINO, which may be a better one than the session's.
    if (own->openvino_device.empty() && !use.openvino_device.starts_with("CPU") &&
        std::ranges::any_of(loaded(), is_openvino)) {
      use.openvino_device.clear();
      use.is_shared = true;
    }
  }

  const os::Context context_{os::own_executable()};
  protocol::Review review_;
  SessionEvidence& session_;
  Observations& seen_;
};

}  // namespace

void run_review(const std::string& file) {
  try {
    os::give_way();
    const SessionEvidence session = Reviewer(deserialize<protocol::Review>(os::MappedFile(file).bytes())).run();
    std::_Exit(os::write_all(os::kMessageDescriptor, serialize(session) + "\n") ? 0 : 1);
  } catch (const std::exception& error) {
    std::ignore = os::write_all(os::kStderr, error.what());
  }
  std::_Exit(1);
}

SessionEvidence review_session(const protocol::Review& review, const Surroundings& surroundings,
                               const std::string& scratch, const os::Context& context) {
  constexpr double kMostSteps = 20;
  std::string trouble;
  try {
    const os::ScratchFolder folder(scratch);
    const std::string file = folder.path() + "/review.json";
    os::write_new_file(file, serialize(review));
    std::optional<SessionEvidence> found;
    const os::ChildResult result =
        os::run_child({.command = {context.executable, std::string(kReviewArgument), file},
                       .variables = {{"WHERERAN_TMPDIR", folder.path()}},
                       .environment = surroundings.environment,
                       .folder = surroundings.folder,
                       .user = surroundings.user,
                       .silence_seconds = kMostSteps * review.session.request.timeout_seconds,
                       .on_message = [&](std::string_view line) { found = deserialize<SessionEvidence>(line); },
                       .should_stop = context.stopper()});
    if (found) return *found;
    trouble = result.end == os::ChildResult::End::Exited ? std::string(trim(result.output)) : "it was cut short";
  } catch (const std::runtime_error& error) {
    trouble = error.what();
  }
  SessionEvidence session = review.session;
  session.seen.gaps = {"the analysis outside the application did not finish: " + trouble};
  return session;
}

ProviderChoice usable(ProviderChoice choice) {
  std::erase_if(choice.options, is_for_application_only);
  return choice;
}

void take_prediction(const SessionEvidence& predicted, SessionEvidence& session) {
  std::tie(session.plan, session.graph, session.ending) = std::tie(predicted.plan, predicted.graph, predicted.ending);
  const Observations& found = predicted.seen;
  Observations& seen = session.seen;
  std::tie(seen.gaps, seen.gpu_code, seen.standins_fell_short, seen.load_error) =
      std::tie(found.gaps, found.gpu_code, found.standins_fell_short, found.load_error);
  for (ProviderAttempt& attempt : seen.attempts) {
    for (const ProviderAttempt& other : found.attempts) {
      if (other.choice.id == attempt.choice.id && other.outcome)
        std::tie(attempt.outcome, attempt.messages) = std::tie(other.outcome, other.messages);
    }
  }
}

bool may_need_devices(const SessionEvidence& session) {
  return session.seen.attempts.empty() ||
         std::ranges::contains(session.seen.attempts, Load::Failed, &ProviderAttempt::outcome);
}

}  // namespace whereran::client
