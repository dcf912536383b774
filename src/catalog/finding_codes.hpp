#pragma once

#include <span>

#include "util/text.hpp"

namespace whereran::inline catalog {

/// The process's exit status.
enum class Status : uint8_t { Passed = 0, Failed = 1, BadInput = 2, Undecided = 3 };

enum class Code : uint8_t {
#define FINDING(enumerator, ...) enumerator,
#include "catalog/finding_codes.def"
#undef FINDING
};

struct CodeRow {
  Code code;
  std::string_view name;
  Status status;
  std::string_view meaning;
  std::string_view remedy;
};

/// In the enum's order.
std::span<const CodeRow> code_table();
const CodeRow& row_of(Code code);
const Strings& names_of(Code tag);
/// In any letter case. Throws InputError, with the nearest code, if there is none of this name.
Code require_code(std::string_view name);

}  // namespace whereran::inline catalog
