#include "tuning/search/candidates.hpp"

namespace whereran::tuning::inline search {
namespace {

struct Row : Tunable {
  /// Empty for a setting or a session entry.
  std::string_view provider;
};

/// Those of every provider, and those of none, in the order in which they are tried.
std::vector<Row> all_rows() {
  std::vector<Row> rows{{{3, "io_binding", "none device", Needs::DeviceMemory}},
                        {{3, "io_binding", "none pinned", Needs::CudaMemory}},
                        {{5, "fixed_dims", "false true", Needs::NamedDimensions}},
                        {{5, "session.intra_op.allow_spinning", "1 0"}},
                        {{5, "optimisation", "all extended basic"}},
                        {{8, "cpu_arena", "true false"}},
                        {{8, "memory_pattern", "true false"}},
                        {{8, "arena_shrinkage", "false true", Needs::Arena}}};
  for (const Provider& provider : providers()) {
    for (const Tunable& tunable : provider.tunables) rows.push_back({tunable, provider.id});
  }
  std::ranges::stable_sort(rows, {}, &Row::rank);
  return rows;
}

bool is_about_memory(const Alternative& choice) {
  return contains_any(choice.tweak.key, {"arena", "mem_limit", "memory", "CacheMode", "workspace"});
}

bool applies(const Row& row, const TuningInput& situation) {
  const auto& providers = situation.request.providers;
  const std::string& first = providers.at(0).id;
  const bool is_queued = descriptor_of(first).memory == Memory::Queued;
  if (!row.provider.empty() && !std::ranges::contains(providers, row.provider, &ProviderChoice::id)) return false;
  switch (row.needs) {
    case Needs::Convolutions: return situation.has_convolutions;
    case Needs::NamedDimensions: return situation.has_named_dimensions;
    case Needs::DeviceMemory:
      return row.provider.empty() ? uses_cuda_memory(first) || is_queued : first == row.provider;
    case Needs::CudaMemory: return uses_cuda_memory(first);
    case Needs::Arena: return !is_queued;
    case Needs::Nothing: break;
  }
  return true;
}

std::vector<Tweak> thread_counts(const TuningInput& situation) {
  const ProviderChoice& first = situation.request.providers.at(0);
  const int cores = situation.usable_cores;
  const std::string own_pool(first.descriptor().keys.threads);
  const Tweak pool = own_pool.empty() ? Tweak{"", "threads"} : Tweak{first.id, own_pool};
  std::vector<int> counts;
  for (const int count : {cores, (cores + 1) / 2, 1, (cores + 3) / 4}) add_unique(counts, count);
  std::vector<Tweak> tweaks;
  for (const int count : counts) tweaks.push_back({pool.provider, pool.key, std::to_string(count)});
  return tweaks;
}

}  // namespace

Strings tunable_keys() {
  Strings keys{"threads"};
  for (const Provider& provider : providers()) {
    for (const std::string_view key : {provider.keys.threads, provider.keys.memory_limit}) {
      if (!key.empty()) keys.emplace_back(key);
    }
  }
  for (const Row& row : all_rows()) add_unique(keys, std::string(row.key));
  return keys;
}

Alternative alternative_of(const Tweak& tweak) {
  const bool binds = tweak.key == "io_binding" ? tweak.value != "none" : captures_graph({}, {{tweak.key, tweak.value}});
  Alternative choice{tweak, true, binds, binds || (tweak.key == "fixed_dims" && tweak.value == "true")};
  choice.changes_work = !is_about_memory(choice) && !contains_any(tweak.key, {"threads", "spinning"});
  return choice;
}

std::vector<Alternative> alternatives_for(const TuningInput& situation) {
  const Options given = tweaks_in(situation.request);
  std::vector<Alternative> choices;
  const auto add = [&](const Tweak& tweak, const std::string& usual) {
    std::string now = lower(given.contains(tweak.name()) ? given.at(tweak.name()) : usual);
    if (is_one_of(usual, {"0", "1"})) now = replace_all(replace_all(now, "true", "1"), "false", "0");
    if (now != lower(tweak.value)) choices.push_back(alternative_of(tweak));
  };
  for (const Tweak& tweak : thread_counts(situation)) add(tweak, "0");
  for (const Row& row : all_rows()) {
    const Strings values = split(row.values, ' ');
    for (const auto& value : applies(row, situation) ? values : Strings{}) {
      const Tweak tweak{std::string(row.provider), std::string(row.key), value};
      if (std::ranges::none_of(choices, [&](const Alternative& choice) { return choice.tweak.text() == tweak.text(); }))
        add(tweak, values[0]);
    }
  }
  // Room for a quarter more than was ever in use, in whole mebibytes.
  const ProviderChoice& first = situation.request.providers[0];
  const std::string limit(first.descriptor().keys.memory_limit);
  if (situation.arena && situation.arena->device != "Cpu" && !limit.empty())
    add({first.id, limit, std::to_string((((situation.arena->peak_bytes / 4 * 5) >> 20U) + 1) << 20U)}, "");
  if (situation.goal == Goal::Memory) std::ranges::stable_partition(choices, is_about_memory);
  // Such a limit fits only the shapes that it was measured on.
  for (Alternative& choice : choices) choice.fixes_shapes |= choice.tweak.key == limit;
  return choices;
}

}  // namespace whereran::tuning::inline search
