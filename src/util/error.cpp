#include "util/error.hpp"

namespace whereran::inline util {

Error Error::spelled(std::string (*spell)(std::string_view name)) const {
  Error result = *this;
  for (std::string* text : {&result.message, &result.help}) {
    for (size_t at = text->find("<<"); at != std::string::npos; at = text->find("<<", at + 1)) {
      const size_t end = text->find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 2);
      if (end == at + 2 || end == std::string::npos || text->compare(end, 2, ">>") != 0) continue;
      const std::string name = text->substr(at + 2, end - at - 2);
      text->replace(at, end + 2 - at, spell != nullptr ? spell(name) : name);
    }
  }
  return result;
}

}  // namespace whereran::inline util
