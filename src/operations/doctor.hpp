#pragma once

#include "operations/operation.hpp"

namespace whereran::operations {

struct DoctorOptions {
  config::RuntimeOptions runtime;
  config::Allowances allowances;
};

/// Can this machine use the providers?
Result<rules::Report> doctor(const DoctorOptions& options, const os::Context& context);

/// What does this log mean? "-" is stdin.
Result<rules::Report> diagnose_log(const std::string& path, const config::Allowances& allowances);

}  // namespace whereran::operations
