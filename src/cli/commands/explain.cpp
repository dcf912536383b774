#include "cli/commands/commands.hpp"

namespace whereran::cli::inline commands {
namespace {

Status run_explain(const std::string& code) {
  const std::optional<size_t> width = style_of(os::kStdout).width;
  if (code.empty()) {
    constexpr size_t kColumn = 27;
    std::string list;
    for (const CodeRow& known : code_table()) {
      const std::string_view first_sentence =
          known.meaning.substr(0, std::min(known.meaning.find(". "), known.meaning.size() - 1));
      list += fmt("{:{}}{}\n", known.name, kColumn, report::wrapped(first_sentence, kColumn, width));
    }
    print(list);
    return Status::Passed;
  }
  const CodeRow& known = row_of(require_code(code));
  const std::string remedy = fmt("What to do: {}", known.remedy);
  print(
      fmt("{}\n\n{}\n\n{}\n", known.name, report::wrapped(known.meaning, 0, width), report::wrapped(remedy, 0, width)));
  return Status::Passed;
}

}  // namespace

Subcommand explain_subcommand() {
  const auto code = std::make_shared<std::string>();
  return {"explain",
          "Say what a finding means, and what to do about it",
          "Examples:\n  whereran explain\n  whereran explain software-adapter",
          {{flag("CODE", " ", *code, "Without one, every code is listed")}},
          [code] { return run_explain(*code); }};
}

}  // namespace whereran::cli::inline commands
