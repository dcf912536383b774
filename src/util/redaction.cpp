#include "util/redaction.hpp"

#include <cctype>

#include "util/text.hpp"

namespace whereran::inline util {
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
    Rule{"/home/", "USER", "/:"},     Rule{"/users/", "USER", "/:"},    Rule{"bearer ", "SECRET", "", 8},
    Rule{"hf_", "SECRET", "/_.", 30}, Rule{"ghp_", "SECRET", "/", 30},  Rule{"github_pat_", "SECRET", "/", 30},
    Rule{"akia", "SECRET", "/", 16},  Rule{"gpu-", "UUID", "/._=", 36}, Rule{"mig-", "UUID", "/._=", 36},
};

/// Keys whose values are masked, whether written key=value, key="value" or "key": "value".
constexpr std::array kKeys{
    Rule{"hostname", "HOST"},    Rule{"host", "HOST"},         Rule{"username", "USER"},
    Rule{"user", "USER"},        Rule{"token", "SECRET"},      Rule{"secret", "SECRET"},
    Rule{"password", "SECRET"},  Rule{"passwd", "SECRET"},     Rule{"key", "SECRET", "", 8},
    Rule{"signature", "SECRET"}, Rule{"sig", "SECRET", "", 8}, Rule{"credential", "SECRET"},
};

struct Span {
  size_t start = 0;
  size_t length = 0;
};

/// `extent` gives the Span to mask in what follows each `opening`.
void mask_after(std::string& text, std::string_view opening, std::string_view mask, const auto& extent) {
  const std::string folded = lower(text);
  std::string result;
  size_t done = 0;
  for (size_t at = folded.find(opening); at != std::string::npos; at = folded.find(opening, std::max(at + 1, done))) {
    const auto [skipped, length] = extent(std::string_view(text).substr(at + opening.size(), 4096));
    if (length == 0) continue;
    const size_t start = at + opening.size() + skipped;
    result.append(text, done, start - done).append(mask);
    done = start + length;
  }
  text = result + text.substr(done);
}

size_t value_length(std::string_view rest, std::string_view closing) {
  return std::min({rest.find_first_of(kEndOfValue), rest.find_first_of(closing), rest.size()});
}

/// A bare colon is prose, as in "Tensile host: No devices found".
Span value_of_key(std::string_view rest) {
  size_t at = rest.starts_with('=') ? 1 : 0;
  if (rest.starts_with("\":") || rest.starts_with("':")) at = std::min(rest.find_first_not_of(' ', 2), rest.size());
  if (at == 0 || at == rest.size() || rest.substr(at).starts_with("[withheld]")) return {};
  if (rest[at] != '"' && rest[at] != '\'') return {at, value_length(rest.substr(at), "")};
  return {at + 1, std::min(rest.find(rest[at], at + 1), rest.size()) - at - 1};
}

}  // namespace

std::string redacted(std::string text) {
  for (const Rule& rule : kRules) {
    mask_after(text, rule.opening, rule.mask, [&](std::string_view rest) {
      const size_t length = value_length(rest, rule.closing);
      return Span{0, length >= rule.shortest ? length : 0};
    });
  }
  for (const Rule& key : kKeys) {
    mask_after(text, key.opening, key.mask, [&](std::string_view rest) {
      const Span value = value_of_key(rest);
      return value.length >= key.shortest ? value : Span{};
    });
  }
  // A Windows user's name may hold spaces.
  for (const std::string_view opening : {"\\users\\\\", "\\users\\"}) {
    mask_after(text, opening, "USER",
               [](std::string_view rest) { return Span{0, std::min(rest.find_first_of("\\/\"`\r\n"), rest.size())}; });
  }
  mask_after(text, "://", "HOST", [](std::string_view rest) {
    const std::string_view host = rest.substr(0, value_length(rest, "/"));
    return Span{0, is_one_of(host, {"onnxruntime.ai", "docs.nvidia.com", "aka.ms"}) ? 0 : host.size()};
  });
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

}  // namespace whereran::inline util
