#include "catalog/providers.hpp"
#include "catalog/safe/text.hpp"
#include "util/text.hpp"

namespace whereran::inline catalog::inline safe {
namespace {

/// Keys of ORT's providers whose values are numbers, choices, shapes or paths. WebGPU's are in the table of providers.
constexpr std::string_view kSafeOptionKeys =
    "arena_extend_strategy cache_dir cudnn_conv_algo_search device_id device_type gpu_mem_limit intra_op_num_threads "
    "layout migraphx_arena_extend_strategy migraphx_int8_calibration_table_name migraphx_mem_limit "
    "migraphx_model_cache_dir model_priority num_of_threads num_streams nv_max_workspace_size nv_profile_max_shapes "
    "nv_profile_min_shapes nv_profile_opt_shapes nv_runtime_cache_path precision reshape_input sdpa_kernel "
    "trt_engine_cache_path trt_ep_context_file_path trt_extra_plugin_lib_paths trt_max_partition_iterations "
    "trt_onnx_model_folder_path trt_profile_max_shapes trt_profile_min_shapes trt_profile_opt_shapes "
    "trt_timing_cache_path tunable_op_max_tuning_duration_ms";

/// The same for session entries.
constexpr std::string_view kSafeEntryKeys =
    "ep.context_file_path ep.context_model_external_initializers_file_name ep.context_node_name_prefix "
    "memory.enable_memory_arena_shrinkage optimization.constant_folding_max_output_size_in_bytes "
    "optimization.disable_specified_optimizers optimization.minimal_build_optimizations session.dynamic_block_base "
    "session.graph_optimization_level session.graph_optimizations_loop_level session.inter_op.spin_backoff_max "
    "session.inter_op.spin_duration_us session.inter_op_num_threads session.intra_op.spin_backoff_max "
    "session.intra_op.spin_duration_us session.intra_op_num_threads session.intra_op_thread_affinities "
    "session.load_model_format session.model_external_initializers_file_folder_path "
    "session.optimized_model_external_initializers_file_name "
    "session.optimized_model_external_initializers_min_size_in_bytes session.qdq_matmulnbits_accuracy_level "
    "session.qdq_matmulnbits_block_size session.save_model_format";

/// The words of those keys' choices, in lower case.
constexpr std::string_view kChoices =
    "accuracy all apply auto basic bf16 bucket cpu d3d12 default disable disabled enable exhaustive extended fp16 fp32 "
    "full gpu graph graphsimple hetero heuristic high knextpoweroftwo ksameasrequested layout lazyrelease low medium "
    "metal multi nchw nhwc npu onnx ort performance power save simple vulkan wgpuonly";

/// The value is a path, or has names from the model or from ORT.
bool takes_names(std::string_view key) {
  return key == "layout" || contains_any(lower(key), {"path", "_dir", "name", "shapes", "reshape_input", "optimizers"});
}

bool has_only_numbers_and_choices(std::string_view value) {
  static const Strings choices = split(kChoices, ' ');
  std::string words = lower(value);
  std::ranges::replace_if(words, [](char c) { return std::string_view(",;:._-()").contains(c); }, ' ');
  return std::ranges::all_of(split(words, ' '), [](const std::string& word) {
    return word.find_first_not_of("0123456789") == std::string::npos || has(choices, word);
  });
}

}  // namespace

std::string without_query(const std::string& path) {
  if (path.contains(fmt("?{}", kWithheld))) return path;
  const std::string text = lower(path);
  const size_t query = std::min({text.find('?'), text.find("%3f"), text.find('#', text.rfind('/') + 1)});
  size_t url = std::string::npos;
  for (const char* scheme : {"http:", "https:", "http___", "https___", "http%3a", "https%3a"})
    url = std::min(url, text.find(scheme));
  // Nothing is left of such a name, so a hash tells the models apart.
  if (url < query)
    return fmt("{}url-{:04x}?{}", path.substr(0, url), std::hash<std::string>()(path) & 0xFFFFU, kWithheld);
  return query == std::string::npos ? path : fmt("{}?{}", path.substr(0, query), kWithheld);
}

bool is_safe_option(std::string_view provider, std::string_view key, std::string_view value) {
  static const Strings option_keys = split(kSafeOptionKeys, ' ');
  static const Strings entry_keys = split(kSafeEntryKeys, ' ');
  // A switch holds no secret, whatever its key is.
  if (is_one_of(lower(value), {"", "0", "1", "true", "false"})) return true;
  if (value.contains("://") || value == kWithheld) return false;
  const bool is_known = provider.empty()
                            ? has(entry_keys, key)
                            : has(option_keys, key) || has(split(descriptor_of(provider).keys.all, ' '), key);
  if (is_known) return takes_names(key) || has_only_numbers_and_choices(value);
  if (!provider.empty()) return affects_build(provider, key);
  // ORT also takes a provider's option as the entry ep.PROVIDER.KEY.
  const auto name = key.starts_with("ep.") ? between(key, "ep.", ".") : std::nullopt;
  return name && !name->empty() && is_safe_option(provider_id(*name), key.substr(name->size() + 4), value);
}

}  // namespace whereran::inline catalog::inline safe
