#pragma once

#include "config/options.hpp"
#include "config/toml_table.hpp"
#include "evidence/gate.hpp"

/// whereran.toml, whose paths start from its own folder, and its lock.
namespace whereran::config {

struct ConfiguredModel {
  /// Its [[model]], for the line of an error.
  TomlTable section;
  /// As the config has it.
  std::string path;
  SessionOptions session;
  std::optional<int> steps;
  std::string golden;
  Budget budget;
};

struct Config {
  /// What every model's session has too.
  SessionOptions common;
  std::vector<Code> allow;
  std::string lock;
  /// Otherwise the lock is used only if it is there.
  bool names_lock = false;
  DriftRules rules;
  std::vector<ConfiguredModel> models;
};

constexpr const char* kDefaultConfig = "whereran.toml";

/// Throws InputError, with the line.
Config parse_config(const TomlTable& root, const std::string& path);

/// Fills in what the options leave out from the config's [[model]] for their model, or from its only one. Returns that
/// model's steps. Throws InputError.
std::optional<int> fill_from_config(const std::string& path, SessionOptions& session, Allowances& allowances);

/// The name of the lock beside a config that names none.
std::string usual_lock_name(const std::string& config);

/// A commented config at `path` for these models, which differ only in their paths and their providers.
std::string config_text(const std::string& path, const std::vector<SessionOptions>& models,
                        const Allowances& allowances);

std::string lock_text(const std::vector<Pin>& pins);

/// Throws InputError.
std::vector<Pin> read_lock(const std::string& path);

}  // namespace whereran::config
