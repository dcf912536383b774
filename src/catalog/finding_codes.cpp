#include "catalog/finding_codes.hpp"

#include "util/error.hpp"

namespace whereran::inline catalog {

std::span<const CodeRow> code_table() {
  static constexpr std::array kRows{
#define FINDING(enumerator, name, status, ...) CodeRow{Code::enumerator, name, Status::status, __VA_ARGS__},
#include "catalog/finding_codes.def"
#undef FINDING
  };
  return kRows;
}

const CodeRow& row_of(Code code) { return code_table()[static_cast<size_t>(code)]; }

const Strings& names_of(Code /*tag*/) {
  static const Strings names = [] {
    Strings all;
    for (const CodeRow& row : code_table()) all.emplace_back(row.name);
    return all;
  }();
  return names;
}

Code require_code(std::string_view name) {
  const std::string wanted = lower(trim(name));
  if (const auto code = from_name<Code>(wanted)) return *code;
  throw InputError(fmt("there is no finding code \"{}\"", name),
                   suggest(wanted, names_of(Code{}), "`whereran explain` lists them"));
}

}  // namespace whereran::inline catalog
