#include "config/options.hpp"

#include "config/values.hpp"
#include "os/file.hpp"

namespace whereran::config {
namespace {

/// ORT writes beside the model for these, or unlinks the path that they name.
void refuse_writing(std::string_view option, const std::string& key, const std::string& value) {
  const bool writes =
      contains_any(key, {"ep.context_enable", "dump_ep_context_model", "optimized_model", "save_model_format",
                         "collect_node_memory_stats_to_file", "debug_layout_transformation"});
  if (writes && !is_one_of(lower(value), {"0", "false"})) {
    throw InputError(fmt("{}: {} makes ONNX Runtime write files, which a check must not do", option, key),
                     "leave it out: it does not change where nodes run");
  }
}

/// A bare name would be searched for by the loader, and not taken from the working folder.
Strings library_paths(const Strings& paths, std::string_view option) {
  Strings absolute;
  for (const auto& path : paths) {
    if (!os::is_file(path))
      throw InputError(fmt("{}: {} {}", option, path, os::exists(path) ? "is not a file" : "does not exist"));
    add_unique(absolute, os::absolute_path(path));
  }
  return absolute;
}

void require_known_providers(const RuntimeOptions& options) {
  Strings earlier;
  for (const auto& [id, own] : options.providers) {
    if (find_provider(id) == nullptr && options.provider_libraries.empty()) {
      const Strings ids = provider_ids();
      std::string help = suggest(id, ids, "choose from " + join(ids) + ", or give <<provider_libraries>>");
      if (id.contains(',')) help = "repeat <<providers>> for each one, in order";
      if (is_one_of(lower(id), {"gpu", "npu"}))
        help = "leave it out, and the first GPU provider that loads is used. Or choose from " + join(ids);
      throw InputError(fmt("<<providers>>: there is no provider \"{}\"", id), help);
    }
    if (has(earlier, id)) throw InputError(fmt("<<providers>>: {} is given twice", id));
    if (id == kCpu && !own.empty()) throw InputError("<<providers>>: cpu takes no options");
    for (const auto& [key, value] : own) refuse_writing("<<providers>>", key, value);
    earlier.push_back(id);
  }
}

}  // namespace

void use_golden_inputs(const std::string& golden, SessionOptions& options) {
  const auto holds = [&](const char* pattern) { return !os::find_paths(golden, pattern).empty(); };
  if (options.inputs.empty() && os::is_folder(golden) &&
      (holds("input_*.pb") || holds("*/input_*.pb") || holds("*/*/input_*.pb")))
    options.inputs = {golden};
}

SessionSpec spec_of(const SessionOptions& options) {
  require_known_providers(options);
  SessionSpec spec{.model = options.model,
                   .providers = options.providers,
                   .provider_libraries = library_paths(options.provider_libraries, "<<provider_libraries>>"),
                   .custom_op_libraries = library_paths(options.custom_ops, "<<custom_ops>>"),
                   .session_config = options.session_config,
                   .prebuilt = options.prebuilt.value_or(""),
                   .inputs = {options.shapes, options.dims, options.inputs, options.seed.value_or(0)},
                   .tolerance = options.tolerance};
  spec.timeout_seconds = options.timeout_seconds.value_or(spec.timeout_seconds);
  for (const auto& [key, value] : options.session_config) refuse_writing("<<session_config>>", key, value);
  for (const auto& [key, value] : options.settings) add_setting("<<settings>>", key, value, spec.settings);
  if (options.prebuilt == "") throw InputError("<<prebuilt>>: give a folder that prebuild wrote");
  return spec;
}

}  // namespace whereran::config
