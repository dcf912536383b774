#include <unistd.h>

#include "commands/console.hpp"

namespace whereran {

Status run_explain(const std::string& code) {
  const std::optional<size_t> width = style_of(STDOUT_FILENO).width;
  if (code.empty()) {
    constexpr size_t kColumn = 27;
    std::string list;
    for (const CodeRow& known : code_table()) {
      const std::string_view first_sentence =
          known.meaning.substr(0, std::min(known.meaning.find(". "), known.meaning.size() - 1));
      list += fmt("{:{}}{}\n", known.name, kColumn, wrapped(first_sentence, kColumn, width));
    }
    print(list);
    return Status::Passed;
  }
  const CodeRow& known = row_of(require_code(code));
  const std::string remedy = fmt("What to do: {}", known.remedy);
  print(fmt("{}\n\n{}\n\n{}\n", known.name, wrapped(known.meaning, 0, width), wrapped(remedy, 0, width)));
  return Status::Passed;
}

}  // namespace whereran
