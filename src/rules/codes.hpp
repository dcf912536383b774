#pragma once

#include <span>
#include <string_view>

#include "rules/report.hpp"

namespace whereran {

struct Code {
  std::string_view name;
  std::string_view meaning;
  std::string_view remedy;
  /// What a finding of this code makes the exit status, whatever its severity. Passed leaves it to the severity.
  Status status = Status::Passed;
};

std::span<const Code> codes();
/// In any letter case. Throws InputError, with the nearest code, if there is none of this name.
const Code& require_code(std::string_view name);

/// 2 wins over 1, and 1 over 3. An allowed finding counts for nothing, unless the input was bad.
Status status_of(const std::vector<Finding>& findings, const Policy& policy = {});

}  // namespace whereran
