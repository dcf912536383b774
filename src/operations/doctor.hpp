#pragma once

#include "operations/operation.hpp"

namespace whereran {

struct DoctorOptions {
  RuntimeOptions runtime;
  Allowances allowances;
};

/// Can this machine use the providers?
Result<Report> doctor(const DoctorOptions& options, const Context& context);

/// What does this log mean? "-" is stdin.
Result<Report> diagnose_log(const std::string& path, const Allowances& allowances);

}  // namespace whereran
