#include "runtime/workshop.hpp"

#include "catalog/providers.hpp"
#include "model/lone_node.hpp"
#include "runtime/channel.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

/// From this API version on, a model given as bytes can name the folder of its weights.
constexpr int kApiWithWeightsFolder = 22;

OnnxModel read_model(const std::string& path, ModelFormat format, const std::string& root) {
  channel::send_step(Step::ReadingModel);
  return format == ModelFormat::Onnx ? read_onnx_model(path, root) : OnnxModel{};
}

CheckRequest with_model(CheckRequest request, const std::string& scratch) {
  if (!request.model.empty()) return request;
  request.model = scratch + "/test.onnx";
  write_new_file(request.model, trivial_model());
  return request;
}

// These two are never destroyed, because ORT's logger and sessions point into them.
Ort& own_runtime(const RuntimeLocation& location) {
  channel::send_step(Step::LoadingRuntime);
  static Ort& ort = *new Ort(location);
  return ort;
}

ProviderAppender& own_appender(const Ort& ort) {
  static ProviderAppender& appender = *new ProviderAppender(ort);
  return appender;
}

/// "../../" from a folder up to the root.
std::string way_to_root(const std::string& folder) {
  std::string way;
  for (const char c : real_path(folder).value_or(folder)) way += c == '/' ? "../" : "";
  return way;
}

}  // namespace

Workshop::Workshop(CheckRequest asked, std::string folder)
    : has_test_model(asked.model.empty()),
      request(with_model(std::move(asked), folder)),
      scratch(std::move(folder)),
      format(identify_model(request.model)),
      model(read_model(request.model, format, "")),
      source(request.source.empty() ? std::nullopt : std::optional(read_onnx_model(request.source, ""))),
      inputs(format == ModelFormat::Onnx ? make_inputs(source_graph(), request.inputs) : Inputs{}),
      ort(own_runtime(request.runtime)),
      appender(own_appender(ort)),
      seen{.runtime = ort.info(), .inputs = inputs.used} {
  channel::send(seen);
  // Older runtimes look for weights only beside a model's file, so their skeleton is a file in the scratch folder.
  if (!ort.at_least(kApiWithWeightsFolder)) model = read_model(request.model, format, way_to_root(scratch));
  if (request.prebuilt.empty() || cache_folder_of(request.providers).empty()) return;
  make_folders(cache_copy_ = fresh_path("-cache"));
  for (const auto& [name, stamp] : list_files(request.prebuilt))
    copy_file(fmt("{}/{}", request.prebuilt, name), fmt("{}/{}", cache_copy_, name));
  cache_as_copied_ = list_files(cache_copy_);
}

Strings Workshop::cache_written() const {
  return cache_copy_.empty() ? Strings{} : written_between(cache_as_copied_, list_files(cache_copy_));
}

std::vector<ProviderChoice> Workshop::active() const {
  std::vector<ProviderChoice> providers;
  for (const ProviderAttempt& attempt : seen.attempts) {
    if (attempt.outcome == Load::Loaded) providers.push_back(attempt.choice);
  }
  return providers;
}

std::vector<ProviderChoice> Workshop::accelerators() const {
  std::vector<ProviderChoice> providers = active();
  std::erase_if(providers, [](const ProviderChoice& provider) { return provider.id == kCpu; });
  return providers;
}

SessionPlan Workshop::own_file(std::vector<ProviderChoice> providers) const {
  SessionPlan plan{.path = request.model,
                   .providers = std::move(providers),
                   .config = request.session_config,
                   .custom_op_libraries = request.custom_op_libraries,
                   .fixed_dims = request.fixed_dims,
                   .is_over_standins = request.predicts};
  if (request.optimisation) plan.optimisation = static_cast<GraphOptimizationLevel>(*request.optimisation);
  plan.config.try_emplace("session.load_model_format", format == ModelFormat::Ort ? "ORT" : "ONNX");
  const Settings settings = read_settings(request.settings);
  constexpr std::array kLevels{ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_ALL};
  if (settings.optimisation) plan.optimisation = kLevels.at(static_cast<size_t>(*settings.optimisation));
  if (settings.fixed_dims) plan.fixed_dims = named_sizes(model.graph, inputs.used);
  plan.threads = settings.threads;
  plan.cpu_arena = settings.cpu_arena;
  plan.memory_pattern = settings.memory_pattern;
  return plan;
}

SessionPlan Workshop::as_application() const {
  SessionPlan plan = own_file(active());
  const Settings settings = read_settings(request.settings);
  if (settings.arena_shrinkage) plan.arena_to_shrink = arena_to_shrink(accelerators());
  if (!plan.providers.empty() && plan.providers[0].id != kCpu) plan.binding = settings.io_binding;
  plan.save_graph_to = request.save_optimised_to;
  return plan;
}

SessionPlan Workshop::as_reference() const {
  SessionPlan plan = on_cpu(own_file({}));
  if (source) std::tie(plan.path, plan.optimisation) = std::pair(request.source, std::nullopt);
  return plan;
}

SessionPlan Workshop::skeleton(std::vector<ProviderChoice> providers, std::string_view bytes) {
  SessionPlan plan = own_file(std::move(providers));
  if (format == ModelFormat::Ort) return plan;
  if (bytes.empty()) bytes = *model.graph.bytes;
  if (ort.at_least(kApiWithWeightsFolder)) {
    plan.path.clear();
    plan.bytes = bytes;
    plan.config["session.model_external_initializers_file_folder_path"] = "/";
  } else {
    plan.path = fresh_path(".onnx");
    write_new_file(plan.path, bytes);
  }
  return plan;
}

SessionPlan Workshop::on_cpu(SessionPlan plan) {
  plan.providers.clear();
  plan.config.erase("session.disable_cpu_ep_fallback");
  return plan;
}

Created Workshop::create(SessionPlan plan) {
  for (auto& [id, options] : plan.providers) {
    for (auto& [key, value] : options) {
      if (!cache_copy_.empty() && has(descriptor_of(id).build.cache_folders, key)) value = cache_copy_;
    }
  }
  ort.begin_capture(is_quiet ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_VERBOSE);
  auto session = Session::create(ort, appender, plan);
  return {std::move(session), ort.end_capture()};
}

void Workshop::learn_inputs(const Session& session) {
  if (format != ModelFormat::Ort) return;
  model.graph = session.signature();
  inputs = make_inputs(model.graph, request.inputs);
  seen.inputs = inputs.used;
  channel::send(seen);
}

std::string Workshop::fresh_path(std::string_view ending) const {
  static int used = 0;
  return fmt("{}/{}{}", scratch, ++used, ending);
}

std::string Workshop::printed(size_t start) const {
  const std::string text = read_text(scratch + std::string(kWorkerOutput)).value_or("");
  return text.substr(std::min(start, text.size()));
}

RunFailure Workshop::describe_failure(const OrtError& error) const {
  return {.message = plain_message(error.message),
          .suspects = generated_inputs_behind(model.graph, failing_node(error.message), seen.inputs)};
}

void Workshop::gap(const std::string& text) {
  seen.gaps.push_back(text);
  channel::send(seen);
}

}  // namespace whereran
