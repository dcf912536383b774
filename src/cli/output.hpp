#pragma once

#include "cli/flags.hpp"
#include "operations/operation.hpp"
#include "report/views/bench.hpp"

namespace whereran::cli {

/// Where a report goes.
struct Output {
  bool json = false;
  bool verbose = false;
  Strings files;

  /// With --allow, which every command that reports has too.
  Flags flags(config::Allowances& allowances);

  /// Call it before any work. Throws InputError if a file could not be written, or would replace a model or an input.
  void require_writable_files(const Strings& inputs = {}) const;
  [[nodiscard]] bool wants_html() const;

  /// Prints the report, writes each file, and returns the report's status. Throws InputError.
  [[nodiscard]] Status deliver(const rules::Report& report, int descriptor = os::kStdout) const;
};

/// Throws the error, if it has one.
template <typename Value>
Value unwrap(operations::Result<Value> result) {
  if (!result) throw InputError(result.error());
  return *std::move(result);
}

}  // namespace whereran::cli
