#include "runtime/startup.hpp"

#include <deque>

#include "catalog/messages.hpp"
#include "catalog/providers.hpp"
#include "host/gpu_drivers.hpp"
#include "model/lone_node.hpp"
#include "runtime/channel.hpp"
#include "util/clock.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

constexpr size_t kMostMessages = 4;

/// ORT's status often says only that loading failed. The cause is then in its log, or in what a library printed.
Strings failure_messages(const OrtError& error, const std::vector<LogLine>& log, std::string_view printed) {
  Strings messages;
  for (const LogLine& line : log) {
    if (line.level >= ORT_LOGGING_LEVEL_ERROR) add_unique(messages, plain_message(line.message));
  }
  if (std::ranges::none_of(messages,
                           [&](const auto& logged) { return logged.contains(plain_message(error.message)); })) {
    messages.push_back(plain_message(error.message));
  }
  for (const auto& line : without_loader_lines(printed)) {
    const std::string text = plain_message(line);
    const auto repeats = [&](const std::string& known) { return known.contains(text); };
    if (!line.starts_with("at ") && std::ranges::none_of(messages, repeats)) messages.push_back(text);
  }
  std::ranges::stable_partition(messages, [](const auto& text) { return classify_message(text) != Fault::Other; });
  messages.resize(std::min(messages.size(), kMostMessages));
  return messages;
}

class Startup {
 public:
  explicit Startup(Workshop& shop) : shop_(shop), seen_(shop.seen) {}

  std::optional<Created> run() {
    load_all();
    return create_session();
  }

  void load_all() {
    Strings offered;
    for (const auto& library : shop_.request.provider_libraries) {
      for (const auto& id : load_plugin(library)) add_unique(offered, id);
    }
    for (const ProviderChoice& choice : shop_.request.providers) load(choice);
    if (shop_.request.providers.empty()) {
      for (const auto& id : offered) load({.id = id});
      if (offered.empty()) list_candidates();
      load_next_candidate();
    }
  }

 private:
  struct Plugin {
    std::string library;
    /// Why it offers no device; empty if it does.
    Strings failure;
  };

  /// Returns the ids that the library stands for, whether it works or not.
  Strings load_plugin(const std::string& library) {
    channel::send_step(Step::LoadingProvider);
    const size_t printed = shop_.printed().size();
    shop_.ort.begin_capture();
    auto ids = shop_.appender.register_plugin(library);
    const auto log = shop_.ort.end_capture();
    if (ids && ids->empty())
      ids = std::unexpected(OrtError{.message = "its library loads, but finds no device that it can use"});
    if (!ids) {
      plugins_[plugin_id(base_name(library))] = {library, failure_messages(ids.error(), log, shop_.printed(printed))};
      return {plugin_id(base_name(library))};
    }
    for (const auto& id : *ids) plugins_[id] = {.library = library};
    return *ids;
  }

  void list_candidates() {
    std::map<int, ProviderChoice> ranked;
    for (const Provider& provider : providers()) {
      const std::string id(provider.id);
      const bool available = has(shop_.ort.info().built_in, id) || shop_.request.runtime.plugins.contains(id);
      if (provider.automatic_rank == 0 || !available) continue;
      ProviderChoice& choice = ranked[provider.automatic_rank] = automatic_choice(provider);
      // Before 1.18, OpenVINO's device names carry a precision.
      if (provider.entry == Entry::OpenVino && !shop_.ort.at_least(18)) choice.options.begin()->second += "_FP32";
    }
    for (const auto& [rank, choice] : ranked) candidates_.push_back(choice);
  }

  void load_next_candidate() {
    for (; !candidates_.empty() && shop_.accelerators().empty(); candidates_.pop_front()) {
      load(candidates_.front());
      if (seen_.attempts.back().outcome == Load::NotShipped) seen_.attempts.pop_back();
    }
    channel::send(seen_);
  }

  void load(const ProviderChoice& choice) {
    seen_.attempts.push_back({.choice = choice});
    channel::send(seen_);
    channel::send_step(Step::LoadingProvider);
    const Stopwatch time;
    ProviderAttempt& attempt = seen_.attempts.back();
    attempt.outcome = try_to_load(attempt);
    if (attempt.outcome == Load::Loaded) provider_ms_ += time.milliseconds();
    channel::send(seen_);
  }

  Load try_to_load(ProviderAttempt& attempt) {
    const std::string& id = attempt.choice.id;
    const bool built_in = has(shop_.ort.info().built_in, id);
    const auto& installed = shop_.request.runtime.plugins;
    if (!built_in && !plugins_.contains(id) && installed.contains(id)) load_plugin(installed.at(id));
    const Provider* provider = find_provider(id);
    if (const Plugin* plugin = plugin_for(id, provider)) {
      attempt.plugin = plugin->library;
      attempt.messages = plugin->failure;
      if (!plugin->failure.empty()) return Load::Failed;
    } else if (!built_in || provider == nullptr) {
      return Load::NotBuilt;
    }

    OrtHandle<OrtSessionOptions> options(nullptr, shop_.ort.api().ReleaseSessionOptions);
    shop_.ort.must(shop_.ort.api().CreateSessionOptions(std::out_ptr(options)));
    const size_t printed = shop_.printed().size();
    shop_.ort.begin_capture();
    const auto appended = shop_.appender.append(options.get(), attempt.choice);
    const auto log = shop_.ort.end_capture();
    if (appended) return Load::Loaded;
    attempt.messages = failure_messages(appended.error(), log, shop_.printed(printed));
    const bool has_bad_value = !attempt.choice.options.empty() && attempt.messages[0].starts_with("Invalid ");
    if (has_bad_value || classify_message(attempt.messages[0]) == Fault::BadOption) {
      throw InputError(fmt("--provider {}: {}", id, attempt.messages[0]));
    }
    const std::string missing = missing_library(attempt.messages[0]).value_or("");
    const bool is_own_library = missing == "libonnxruntime_providers_shared.so" ||
                                (provider != nullptr && !missing.empty() && missing == provider->library);
    return is_own_library ? Load::NotShipped : Load::Failed;
  }

  /// A name outside the table can only be a plugin's. If a plugin failed, its real names are not known.
  [[nodiscard]] const Plugin* plugin_for(const std::string& id, const Provider* provider) const {
    if (const auto found = plugins_.find(id); found != plugins_.end()) return &found->second;
    if (provider != nullptr) return nullptr;
    Strings names;
    for (const auto& [name, plugin] : plugins_) {
      if (!plugin.failure.empty()) return &plugin;
      names.push_back(name);
    }
    throw InputError(fmt("--provider: no provider library offers {}", id), "they offer " + join(names));
  }

  std::optional<Created> create_session() {
    while (true) {
      channel::send_step(Step::LoadingModel);
      SessionPlan plan = shop_.as_application();
      // Compiling can take minutes, so a compiling provider's placement is read from this session, and no second one.
      plan.verbose = !shop_.is_quiet &&
                     std::ranges::any_of(plan.providers, [](const auto& provider) { return compiles(provider.id); });
      const size_t printed = shop_.printed().size();
      const Stopwatch time;
      Created created = shop_.create(plan);
      if (created.session) {
        seen_.timing.load_ms = provider_ms_ + time.milliseconds();
        channel::send(seen_);
        return created;
      }
      const OrtError& error = created.session.error();
      if (shop_.accelerators().empty() || is_models_fault(error)) {
        if (classify_message(error.message) == Fault::NoKernel) excuse_providers();
        give_up(error);
        return std::nullopt;
      }
      if (drop_broken_providers()) {
        load_next_candidate();
      } else {
        drop_first_provider(failure_messages(error, created.log, shop_.printed(printed)));
      }
    }
  }

  static bool is_models_fault(const OrtError& error) {
    const Fault fault = classify_message(error.message);
    return fault == Fault::ModelTooNew || fault == Fault::UnknownOperator || fault == Fault::GraphCaptureRefused ||
           error.code == ORT_INVALID_PROTOBUF ||
           error.message.contains("fallback to CPU EP has been explicitly disabled");
  }

  /// Some providers load, and fail only when a session first needs their device.
  bool drop_broken_providers() {
    const std::string model = trivial_model();
    bool dropped = false;
    for (ProviderAttempt& attempt : seen_.attempts) {
      if (attempt.outcome != Load::Loaded || attempt.choice.id == kCpu) continue;
      channel::send_step(Step::LoadingProvider);
      const size_t printed = shop_.printed().size();
      const Created created = shop_.create({.bytes = model, .providers = {attempt.choice}});
      if (created.session) continue;
      attempt.outcome = Load::Failed;
      attempt.messages = failure_messages(created.session.error(), created.log, shop_.printed(printed));
      dropped = true;
    }
    return dropped;
  }

  void drop_first_provider(const Strings& messages) {
    for (ProviderAttempt& attempt : seen_.attempts) {
      if (attempt.outcome != Load::Loaded || attempt.choice.id == kCpu) continue;
      attempt.outcome = Load::RefusedModel;
      attempt.messages = messages;
      break;
    }
    channel::send(seen_);
  }

  /// A kernel that the CPU lacks too is the model's trouble, and no provider's.
  void excuse_providers() {
    for (ProviderAttempt& attempt : seen_.attempts) {
      if (attempt.outcome != Load::RefusedModel || classify_message(attempt.messages[0]) != Fault::NoKernel) continue;
      attempt.outcome = Load::Loaded;
      attempt.messages.clear();
    }
  }

  void give_up(const OrtError& error) {
    const Fault fault = classify_message(error.message);
    std::string message = plain_message(error.message);
    message = replace_all(message, fmt("Load model from {} failed:", shop_.request.model), "");
    if (fault == Fault::UnknownOperator && !shop_.request.has_other_runtimes) {
      throw InputError(fmt("{} uses an operator that ONNX Runtime {} does not know: {}", shop_.request.model,
                           shop_.ort.info().version, message),
                       "if it is a custom operator, give its library with --custom-ops PATH");
    }
    if (error.code == ORT_INVALID_PROTOBUF || (fault == Fault::Other && !is_models_fault(error))) {
      throw InputError(
          fmt("ONNX Runtime {} cannot load {}: {}", shop_.ort.info().version, shop_.request.model, message),
          "the file is damaged, or not a valid model: copy or export it again");
    }
    seen_.load_error = message;
    channel::send(seen_);
  }

  Workshop& shop_;
  Observations& seen_;
  std::map<std::string, Plugin> plugins_;
  std::deque<ProviderChoice> candidates_;
  double provider_ms_ = 0;
};

}  // namespace

void load_providers(Workshop& shop) { Startup(shop).load_all(); }

std::optional<Created> start_as_application(Workshop& shop) { return Startup(shop).run(); }

}  // namespace whereran
