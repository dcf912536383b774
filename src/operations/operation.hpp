#pragma once

#include <expected>

#include "config/options.hpp"
#include "model/graph.hpp"
#include "os/context.hpp"
#include "rules/report.hpp"

/// What every operation is built from.
namespace whereran::operations {

template <typename Value>
using Result = std::expected<Value, Error>;

/// The exception that is being handled.
Error current_error();

/// Does an operation's work. No exception leaves it, and no progress is left showing.
template <typename Work>
Result<std::invoke_result_t<Work>> perform(const os::Context& context, const Work& work) {
  Result<std::invoke_result_t<Work>> result = std::unexpected(Error{});
  try {
    result = work();
  } catch (const std::exception&) {
    result = std::unexpected(current_error());
  }
  context.on_progress("");
  return result;
}

/// `policy` with the allowances added, and their threshold in place of its own.
rules::Policy policy_of(const config::Allowances& allowances, rules::Policy policy = {});

/// Judges the evidence of a command, as this release.
rules::Report conclude(Command command, Evidence evidence, rules::Policy policy);

}  // namespace whereran::operations
