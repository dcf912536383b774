#include "util/redaction.hpp"

#include <cctype>

namespace whereran {
namespace {

constexpr std::string_view kEndOfValue = " \t\r\n\"'`;,&|)]}<>";

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

struct Rule {
  /// In lower case. What follows it is masked.
  std::string_view opening;
  std::string_view mask;
  /// Further characters that end what is masked.
  std::string_view closing;
  size_t shortest = 1;
};

constexpr std::array kRules{
    Rule{"/home/", "USER", "/:"},     Rule{"/users/", "USER", "/:"},     Rule{"hostname=", "HOST", ""},
    Rule{"token=", "SECRET", ""},     Rule{"secret=", "SECRET", ""},     Rule{"password=", "SECRET", ""},
    Rule{"passwd=", "SECRET", ""},    Rule{"key=", "SECRET", "", 8},     Rule{"signature=", "SECRET", ""},
    Rule{"sig=", "SECRET", "", 8},    Rule{"credential=", "SECRET", ""}, Rule{"bearer ", "SECRET", "", 8},
    Rule{"hf_", "SECRET", "/_.", 30}, Rule{"ghp_", "SECRET", "/", 30},   Rule{"github_pat_", "SECRET", "/", 30},
    Rule{"akia", "SECRET", "/", 16},  Rule{"gpu-", "UUID", "/._=", 36},  Rule{"mig-", "UUID", "/._=", 36},
};

/// `extent` gives the length to mask at the start of what follows each `opening`.
void mask_after(std::string& text, std::string_view opening, std::string_view mask, const auto& extent) {
  const std::string folded = lower(text);
  std::string result;
  size_t done = 0;
  for (size_t at = folded.find(opening); at != std::string::npos; at = folded.find(opening, std::max(at + 1, done))) {
    const size_t start = at + opening.size();
    const size_t length = extent(std::string_view(text).substr(start, 4096));
    if (length == 0) continue;
    result.append(text, done, start - done).append(mask);
    done = start + length;
  }
  text = result + text.substr(done);
}

size_t value_length(std::string_view rest, std::string_view closing) {
  return std::min({rest.find_first_of(kEndOfValue), rest.find_first_of(closing), rest.size()});
}

}  // namespace

std::string redacted(std::string text) {
  for (const Rule& rule : kRules) {
    mask_after(text, rule.opening, rule.mask, [&](std::string_view rest) {
      const size_t length = value_length(rest, rule.closing);
      return length >= rule.shortest ? length : 0;
    });
  }
  // A Windows user's name may hold spaces.
  for (const std::string_view opening : {"\\users\\\\", "\\users\\"}) {
    mask_after(text, opening, "USER",
               [](std::string_view rest) { return std::min(rest.find_first_of("\\/\"`\r\n"), rest.size()); });
  }
  mask_after(text, "://", "HOST", [](std::string_view rest) { return value_length(rest, "/"); });
  return text;
}

std::string without_word(std::string text, const std::string& word, std::string_view mask) {
  if (word.empty()) return text;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at > 0 && is_alphanumeric(text[at - 1])) || (end < text.size() && is_alphanumeric(text[end]))) continue;
    text.replace(at, word.size(), mask);
    at += mask.size() - 1;
  }
  return text;
}

}  // namespace whereran
