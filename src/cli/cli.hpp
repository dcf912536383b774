#pragma once

namespace whereran::cli {

/// Runs the command that the arguments name, and returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace whereran::cli
