#include "tune/knobs.hpp"

#include "catalog/providers.hpp"

namespace whereran {
namespace {

enum class Needs : uint8_t { Nothing, Convolutions, NamedDimensions, DeviceMemory, CudaMemory, Arena };

struct Row {
  /// Empty for a setting or a session entry.
  std::string_view provider;
  std::string_view key;
  /// ORT's default first.
  std::string_view values;
  Needs needs = Needs::Nothing;
};

constexpr std::array kRows{
    Row{"tensorrt", "trt_fp16_enable", "0 1"},
    Row{"migraphx", "migraphx_fp16_enable", "0 1"},
    Row{"tensorrt", "trt_cuda_graph_enable", "0 1"},
    Row{"cuda", "enable_cuda_graph", "0 1", Needs::DeviceMemory},
    Row{"webgpu", "enableGraphCapture", "0 1"},
    Row{"", "io_binding", "none device", Needs::DeviceMemory},
    Row{"", "io_binding", "none pinned", Needs::CudaMemory},
    Row{"cuda", "cudnn_conv_algo_search", "EXHAUSTIVE HEURISTIC DEFAULT", Needs::Convolutions},
    Row{"cuda", "prefer_nhwc", "0 1", Needs::Convolutions},
    Row{"webgpu", "preferredLayout", "NHWC NCHW", Needs::Convolutions},
    Row{"", "fixed_dims", "false true", Needs::NamedDimensions},
    Row{"", "session.intra_op.allow_spinning", "1 0"},
    Row{"", "optimisation", "all extended basic"},
    Row{"cuda", "use_tf32", "1 0"},
    Row{"tensorrt", "trt_bf16_enable", "0 1"},
    Row{"webgpu", "storageBufferCacheMode", "bucket simple lazyRelease"},
    Row{"webgpu", "uniformBufferCacheMode", "simple lazyRelease"},
    Row{"cuda", "arena_extend_strategy", "kNextPowerOfTwo kSameAsRequested"},
    Row{"cuda", "cudnn_conv_use_max_workspace", "1 0", Needs::Convolutions},
    Row{"", "cpu_arena", "true false"},
    Row{"", "memory_pattern", "true false"},
    Row{"", "arena_shrinkage", "false true", Needs::Arena},
};

bool is_about_memory(const Knob& knob) {
  return contains_any(knob.tweak.key, {"arena", "mem_limit", "memory", "CacheMode", "workspace"});
}

bool applies(const Row& row, const Situation& situation) {
  const auto& providers = situation.request.providers;
  const std::string& first = providers.at(0).id;
  if (!row.provider.empty() && !std::ranges::contains(providers, row.provider, &ProviderChoice::id)) return false;
  switch (row.needs) {
    case Needs::Convolutions: return situation.has_convolutions;
    case Needs::NamedDimensions: return situation.has_named_dimensions;
    case Needs::DeviceMemory:
      return row.provider.empty() ? uses_cuda_memory(first) || first == "webgpu" : first == row.provider;
    case Needs::CudaMemory: return uses_cuda_memory(first);
    case Needs::Arena: return first != "webgpu";
    case Needs::Nothing: break;
  }
  return true;
}

std::vector<Tweak> thread_counts(const Situation& situation) {
  const ProviderChoice& first = situation.request.providers.at(0);
  const int cores = situation.usable_cores;
  // OpenVINO has a pool of its own.
  const Tweak pool = first.id == "openvino" ? Tweak{first.id, "num_of_threads"} : Tweak{"", "threads"};
  std::vector<int> counts;
  for (const int count : {cores, (cores + 1) / 2, 1, (cores + 3) / 4}) add_unique(counts, count);
  std::vector<Tweak> tweaks;
  for (const int count : counts) tweaks.push_back({pool.provider, pool.key, std::to_string(count)});
  return tweaks;
}

}  // namespace

Strings knob_keys() {
  Strings keys{"threads", "num_of_threads", "gpu_mem_limit"};
  for (const Row& row : kRows) add_unique(keys, std::string(row.key));
  return keys;
}

Knob knob_of(const Tweak& tweak) {
  const bool binds = tweak.key == "io_binding" ? tweak.value != "none" : captures_graph({}, {{tweak.key, tweak.value}});
  Knob knob{tweak, true, binds, binds || (tweak.key == "fixed_dims" && tweak.value == "true")};
  knob.changes_work = !is_about_memory(knob) && !contains_any(tweak.key, {"threads", "spinning"});
  return knob;
}

std::vector<Knob> knobs_for(const Situation& situation) {
  const Options given = tweaks_in(situation.request);
  std::vector<Knob> knobs;
  const auto add = [&](const Tweak& tweak, const std::string& usual) {
    std::string now = lower(given.contains(tweak.name()) ? given.at(tweak.name()) : usual);
    if (is_one_of(usual, {"0", "1"})) now = replace_all(replace_all(now, "true", "1"), "false", "0");
    if (now != lower(tweak.value)) knobs.push_back(knob_of(tweak));
  };
  for (const Tweak& tweak : thread_counts(situation)) add(tweak, "0");
  for (const Row& row : kRows) {
    const Strings values = split(row.values, ' ');
    for (const auto& value : applies(row, situation) ? values : Strings{}) {
      const Tweak tweak{std::string(row.provider), std::string(row.key), value};
      if (std::ranges::none_of(knobs, [&](const Knob& knob) { return knob.tweak.text() == tweak.text(); }))
        add(tweak, values[0]);
    }
  }
  // Room for a quarter more than was ever in use, in whole mebibytes.
  if (situation.arena && situation.arena->device == "Cuda" && situation.request.providers[0].id == "cuda")
    add({"cuda", "gpu_mem_limit", std::to_string((((situation.arena->peak_bytes / 4 * 5) >> 20U) + 1) << 20U)}, "");
  if (situation.goal == Goal::Memory) std::ranges::stable_partition(knobs, is_about_memory);
  // Such a limit fits only the shapes that it was measured on.
  for (Knob& knob : knobs) knob.fixes_shapes |= knob.tweak.key == "gpu_mem_limit";
  return knobs;
}

}  // namespace whereran
