#pragma once

#include "cli/output.hpp"
#include "operations/watch.hpp"

/// Each command parses its flags, calls an operation and renders the result. cli.cpp lists them.
namespace whereran::cli::inline commands {

Subcommand check_subcommand();
Subcommand fix_subcommand();
Subcommand doctor_subcommand();
Subcommand watch_subcommand();
Subcommand lock_subcommand();
Subcommand gate_subcommand();
Subcommand bench_subcommand();
Subcommand compare_subcommand();
Subcommand tune_subcommand();
Subcommand prebuild_subcommand();
Subcommand image_subcommand();
Subcommand inspect_subcommand();
Subcommand report_subcommand();
Subcommand diff_subcommand();
Subcommand explain_subcommand();

/// What a command's flags fill.
template <typename Options>
struct Given {
  Options options;
  Output output;
  std::optional<std::string> config;
};

/// Ends this process as the application ends, unless --strict has something else to say.
[[noreturn]] void watch_to_end(operations::WatchOptions options, const Output& output);

}  // namespace whereran::cli::inline commands
