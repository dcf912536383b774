#include "catalog/providers.hpp"
#include "config/toml_table.hpp"
#include "os/file.hpp"
#include "tuning/snippets/snippets.hpp"

// A TOML string is one in Python too.
namespace whereran::tuning::inline snippets {
namespace {

constexpr std::string_view kPlainRun = R"(def run(inputs):
    return session.run(None, inputs@OPTIONS)
)";

constexpr std::string_view kBoundRun = R"(binding, tensors = session.io_binding(), {}


def run(inputs):
    """For one thread, and for the shapes of its first call."""
    inputs = {name: numpy.require(array, requirements="C") for name, array in inputs.items()}
    is_first = not tensors
    if is_first:
        plain = ort.RunOptions()
@UNCAPTURED
        names = [output.name for output in session.get_outputs()]
        for name, array in [*inputs.items(), *zip(names, session.run(names, inputs, plain))]:
            tensors[name] = @ALLOCATE
        for name in names:
            binding.bind_ortvalue_output(name, tensors[name])
    for name, array in inputs.items():
        tensors[name].update_inplace(array)
@BIND
    binding.synchronize_inputs()
    session.run_with_iobinding(binding@OPTIONS)
    return binding.copy_outputs_to_cpu()
)";

/// ORT's Python takes only True and False for TensorRT's switches, and after any other word goes on without TensorRT.
std::string python_value(const std::string& key, const std::string& value) {
  const bool is_switch =
      key.starts_with("trt_") &&
      (key.ends_with("_enable") || contains_any(key, {"dump_", "force_", "detailed_build_log", "fp32_fallback",
                                                      "use_native", "hw_compatible", "load_user"}));
  if (!is_switch) return value;
  return is_one_of(lower(value), {"0", "false"}) ? "False" : "True";
}

std::string dictionary(const Options& options) {
  Strings pairs;
  for (const auto& [key, value] : options)
    pairs.push_back(fmt("{}: {}", config::toml_text(key), config::toml_text(python_value(key, value))));
  return "{" + join(pairs) + "}";
}

std::string option_lines(const SnippetPlan& plan) {
  const Settings& settings = plan.settings;
  std::string code = "options = ort.SessionOptions()\n";
  if (settings.threads > 0) code += fmt("options.intra_op_num_threads = {}\n", settings.threads);
  if (settings.optimisation)
    code += fmt("options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{}\n",
                kOrtLevels.at(static_cast<size_t>(*settings.optimisation)));
  if (!settings.cpu_arena) code += "options.enable_cpu_mem_arena = False\n";
  if (!settings.memory_pattern) code += "options.enable_mem_pattern = False\n";
  for (const auto& [name, size] : plan.fixed_dims)
    code += fmt("options.add_free_dimension_override_by_name({}, {})\n", config::toml_text(name), size);
  for (const auto& [key, value] : plan.request.session_config)
    code += fmt("options.add_session_config_entry({}, {})\n", config::toml_text(key), config::toml_text(value));
  for (const auto& library : plan.request.custom_op_libraries)
    code += fmt("options.register_custom_ops_library({})\n", config::toml_text(library));
  return code;
}

std::string plugin_lines(const ProviderChoice& choice, const std::string& name, const std::string& plugin) {
  const PluginDevices wanted = plugin_devices(choice, name);
  std::string code;
  if (const std::string package = os::base_name(os::parent_folder(plugin));
      !choice.descriptor().plugin_needs.empty() && package.starts_with("onnxruntime_ep_"))
    code = fmt("import {}  # It loads the libraries that its plugin needs.\n", package);
  code +=
      fmt("ort.register_execution_provider_library({}, {})\n"
          "devices = [device for device in ort.get_ep_devices() if device.ep_name == {}]\n",
          config::toml_text(name), config::toml_text(plugin), config::toml_text(wanted.provider_name));
  if (wanted.names.empty() && !wanted.takes_all) {
    code += "devices.sort(key=lambda device: device.device.type != ort.OrtHardwareDeviceType.GPU)\n";
  } else if (!wanted.names.empty()) {
    code +=
        fmt("devices = [device for device in devices if {{device.device.type.name, "
            "device.ep_metadata.get(\"ov_device\")}} & set({})]\n",
            config::toml_list(wanted.names));
  }
  return code + fmt("options.add_provider_for_devices(devices{}, {})\n", wanted.takes_all ? "" : "[:1]",
                    dictionary(plugin_options(choice.id, choice.options)));
}

std::string session_lines(const SnippetPlan& plan) {
  std::string code;
  Strings listed;
  const bool has_plugin = !std::ranges::all_of(plan.providers, &std::string::empty, &SnippetPlan::Accelerator::plugin);
  for (const auto& [choice, name, plugin] : plan.providers) {
    if (!plugin.empty()) {
      code += plugin_lines(choice, name, plugin);
    } else if (has_plugin) {
      code += fmt("options.add_provider({}, {})\n", config::toml_text(name), dictionary(choice.options));
    }
    listed.push_back(choice.options.empty() ? config::toml_text(name)
                                            : fmt("({}, {})", config::toml_text(name), dictionary(choice.options)));
  }
  if (!has_plugin)
    code += fmt("providers = [{}]\n", listed.empty() ? config::toml_text("CPUExecutionProvider") : join(listed));
  return code + fmt("session = ort.InferenceSession({}, options{})\n", config::toml_text(plan.request.model),
                    has_plugin ? "" : ", providers");
}

std::string bound_run(const SnippetPlan& plan) {
  const ProviderChoice& provider = plan.providers.at(0).choice;
  std::string allocate =
      fmt("session.create_ortvalue_from_shape_and_type(array.shape, array.dtype, {})", config::toml_text(provider.id));
  if (uses_cuda_memory(provider.id))
    allocate = fmt("ort.OrtValue.ortvalue_from_numpy(array, \"cuda\", {})", device_index(provider));
  // ORT's Python has no pinned memory of its own.
  if (plan.settings.io_binding == Binding::Pinned)
    allocate = "ort.OrtValue.ortvalue_from_numpy(torch.tensor(array).pin_memory().numpy())";
  const std::string bind = "binding.bind_ortvalue_input(name, tensors[name])";
  std::string code = replace_all(std::string(kBoundRun), "@ALLOCATE", allocate);
  const std::string_view key = provider.descriptor().keys.graph_id;
  code = replace_all(code, "@UNCAPTURED\n",
                     key.empty() ? "" : fmt("        plain.add_run_config_entry(\"{}\", \"-1\")\n", key));
  if (!plan.captures) code = replace_all(code, "    is_first = not tensors\n    if is_first:", "    if not tensors:");
  return replace_all(code, "@BIND", plan.captures ? "        if is_first:\n            " + bind : "        " + bind);
}

}  // namespace

std::string python_code(const SnippetPlan& plan) {
  const Preload preload = plan.request.runtime.preload;
  const bool needs_torch = preload == Preload::Torch || plan.settings.io_binding == Binding::Pinned;
  std::string code =
      fmt("{}{}import onnxruntime as ort\n\n{}", plan.settings.io_binding == Binding::None ? "" : "import numpy\n",
          needs_torch ? "import torch\n" : "", preload == Preload::Ort ? "ort.preload_dlls()\n" : "");
  code += option_lines(plan) + session_lines(plan);
  const bool shrinks = !plan.arena_to_shrink.empty();
  if (shrinks)
    code +=
        fmt("run_options = ort.RunOptions()\n"
            "run_options.add_run_config_entry(\"memory.enable_memory_arena_shrinkage\", {})\n",
            config::toml_text(plan.arena_to_shrink));
  const std::string run = plan.settings.io_binding == Binding::None ? fmt("\n\n{}", kPlainRun) : bound_run(plan);
  return code + replace_all(run, "@OPTIONS", shrinks ? ", run_options" : "");
}

}  // namespace whereran::tuning::inline snippets
