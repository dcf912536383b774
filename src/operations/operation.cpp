#include "operations/operation.hpp"

#include "rules/judge.hpp"

namespace whereran {

Error current_error() {
  try {
    throw;
  } catch (const InputError& error) {
    return error.error();
  } catch (const std::exception& error) {
    return {error.what(), "whereran could not go on, so nothing is known about the model", ErrorKind::Internal};
  }
}

Policy policy_of(const Allowances& allowances, Policy policy) {
  for (const Code code : allowances.allow) add_unique(policy.allow, code);
  policy.max_cpu_nodes = allowances.max_cpu_nodes.value_or(policy.max_cpu_nodes);
  return policy;
}

Report conclude(Command command, Evidence evidence, Policy policy) {
  evidence.command = command;
  Report report = judge(std::move(evidence), std::move(policy));
  report.version = WHERERAN_VERSION;
  return report;
}

}  // namespace whereran
