#pragma once

#include "commands/examine.hpp"
#include "gate/toml_table.hpp"

/// whereran.toml. Its paths start from its own folder.
namespace whereran {

struct ConfiguredModel {
  /// As the config has it.
  std::string path;
  Target target;
  Budget budget;
  /// As flags would give it.
  SessionFlags session;
  std::optional<int> steps;
};

struct Config {
  /// The runtime and the preload.
  SessionFlags session;
  std::vector<Code> allow;
  std::string lock;
  /// Otherwise the lock is used only if it is there.
  bool names_lock = false;
  DriftRules rules;
  std::vector<ConfiguredModel> models;
};

/// `timeout` is the flag, which outranks the key. Throws InputError, with the line.
Config parse_config(const TomlTable& root, const std::string& path, const std::optional<std::string>& timeout);

/// Fills in what the flags leave out from the [[model]] of `session.config` that has their model, or from its only one.
/// Returns that model's steps. Throws InputError.
std::optional<int> take_from_config(SessionFlags& session, ReportFlags& flags);

/// A commented config at `path` for these flags. `providers` has each model's; if it is empty, the flags' are used.
std::string config_text(const std::string& path, const Strings& models, const SessionFlags& session,
                        const ReportFlags& flags, const std::vector<Strings>& providers);

}  // namespace whereran
