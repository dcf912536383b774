#include "catalog/safe/text.hpp"
#include "util/text.hpp"

namespace whereran::inline catalog::inline safe {

std::string safe_build_step(std::string_view step) {
  constexpr size_t kMostTools = 4;
  static const Strings tools = split(
      "apk apt apt-get cargo chmod chown cmake conda cp curl dnf dpkg git make mamba micromamba mv npm pip pip3 poetry "
      "rm rpm tar unzip uv wget yum",
      ' ');
  std::string text(step);
  std::ranges::replace_if(text, [](char c) { return std::string_view("\t\r\n;&,").contains(c); }, ' ');
  Strings words = split(text, ' ');
  std::erase(words, "");
  if (words.empty()) return "";
  // Docker's first builder records a RUN as the shell's command, and any other instruction after this mark.
  const size_t first = words.size() > 3 && words[1] == "-c" && words[2] == "#(nop)" ? 3 : 0;
  if (is_one_of(words[first], {"ADD", "COPY", "WORKDIR"})) return words[first];
  if (first > 0 || (words[0] != "RUN" && !has(words, "-c"))) return "";
  Strings used;
  for (size_t i = 0; i < words.size() && used.size() < kMostTools; ++i) {
    if (!has(tools, words[i])) continue;
    const bool has_verb = i + 1 < words.size() && is_one_of(words[i + 1], {"add", "build", "clone", "create", "install",
                                                                           "sync", "update", "upgrade"});
    add_unique(used, has_verb ? fmt("{} {}", words[i], words[i + 1]) : words[i]);
  }
  return used.empty() ? "RUN" : "RUN " + join(used);
}

}  // namespace whereran::inline catalog::inline safe
