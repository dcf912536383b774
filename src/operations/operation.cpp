#include "operations/operation.hpp"

#include "rules/judge.hpp"

namespace whereran::operations {

Error current_error() {
  try {
    throw;
  } catch (const InputError& error) {
    return error.error();
  } catch (const std::exception& error) {
    return {error.what(), "whereran could not go on, so nothing is known about the model", ErrorKind::Internal};
  }
}

rules::Policy policy_of(const config::Allowances& allowances, rules::Policy policy) {
  for (const Code code : allowances.allow) add_unique(policy.allow, code);
  policy.max_cpu_nodes = allowances.max_cpu_nodes.value_or(policy.max_cpu_nodes);
  return policy;
}

rules::Report conclude(Command command, Evidence evidence, rules::Policy policy) {
  evidence.command = command;
  rules::Report report = rules::judge(std::move(evidence), std::move(policy));
  report.version = WHERERAN_VERSION;
  return report;
}

}  // namespace whereran::operations
