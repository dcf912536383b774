#include "watch/sessions/engines.hpp"

#include "catalog/providers.hpp"
#include "client/build_folder.hpp"
#include "config/manifest.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/folder.hpp"

namespace whereran {

std::optional<EngineEvidence> find_engine(const ObservedSession& observed, const SessionTable::Files& files) {
  if (observed.is_foreign) return std::nullopt;
  std::string folder = engine_folder(observed.model_file, observed.session.request.providers);
  if (folder.empty()) return std::nullopt;
  if (!folder.starts_with('/')) folder = absolute_path(observed.surroundings.folder + "/" + folder);
  if (folder == parent_folder(observed.model_file) && base_name(observed.model_file) == kBuiltModel &&
      exists(manifest_path(folder)))
    return look_at_engine(folder, std::nullopt);
  return look_at_engine(folder, observed.model_file.empty() ? files.model_copy : observed.model_file);
}

bool note_writes(EngineEvidence& engine, int64_t start, std::optional<int64_t> serving_since) {
  if (engine.manifest && engine.manifest->kind != Artifact::Cache) return false;
  const auto before = std::pair(engine.written.size(), engine.was_serving);
  const Listing files = list_files(engine.folder);
  const int64_t now = nanoseconds_now();
  for (const auto& [name, stamp] : files) {
    // The application may keep other things there. A time to come is another machine's.
    if (!is_cache_file(name) || stamp.written_nanoseconds < start || stamp.written_nanoseconds > now) continue;
    constexpr size_t kMostNames = 64;
    if (engine.written.size() < kMostNames) add_unique(engine.written, name);
    engine.was_serving |= serving_since && stamp.written_nanoseconds > *serving_since;
  }
  return before != std::pair(engine.written.size(), engine.was_serving);
}

}  // namespace whereran
