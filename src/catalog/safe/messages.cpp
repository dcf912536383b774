#include <cctype>
#include <optional>
#include <vector>

#include "catalog/logged/signs.hpp"
#include "catalog/ort_messages.hpp"
#include "catalog/providers.hpp"
#include "catalog/safe/phrases.hpp"
#include "catalog/safe/text.hpp"
#include "util/text.hpp"

namespace whereran::inline catalog::inline safe {
namespace {

/// No message of ORT's own is longer, and an application's may be as long as its inputs.
constexpr size_t kLongestMessage = 8192;
/// pybind11 prints a call's arguments after this.
constexpr std::string_view kArguments = "Invoked with:";

bool is_identifier_letter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// How many characters at the start of `text` are identifiers' or among `others`.
size_t name_length(std::string_view text, std::string_view others = "") {
  const auto is_other = [&](char c) { return !is_identifier_letter(c) && !others.contains(c); };
  return static_cast<size_t>(std::ranges::find_if(text, is_other) - text.begin());
}

/// The length of what fills a place at the start of `text`. `next` is the phrase's text that follows the place.
std::optional<size_t> place_length(char place, std::string_view text, std::string_view next) {
  const auto within = [](size_t length, size_t least, size_t most) {
    return length >= least && length <= most ? std::optional(length) : std::nullopt;
  };
  const auto length_of = [&](std::string_view letters) {
    return std::min(text.find_first_not_of(letters), text.size());
  };
  switch (place) {
    case 'n': return within(length_of("-0123456789"), 1, 6);
    case 'v': return within(length_of("0123456789.*"), 1, 12);
    case 'w': return within(name_length(text), 1, 200);
    case 'm': return within(name_length(text, "./:-"), 1, 200);
    default: {
      const size_t length = text.substr(0, 400).find(next);
      return text.substr(0, length).contains(kWithheld) ? std::nullopt : within(length, 0, 300);
    }
  }
}

/// 0 unless `text` starts with all of the phrase, and a word ends where the phrase does.
size_t phrase_length(std::string_view phrase, std::string_view text) {
  size_t at = 0;
  while (!phrase.empty()) {
    if (phrase[0] != '%') {
      if (at == text.size() || text[at] != phrase[0]) return 0;
      ++at;
      phrase.remove_prefix(1);
      continue;
    }
    const char place = phrase[1];
    phrase.remove_prefix(2);
    const auto length = place_length(place, text.substr(at), phrase.substr(0, phrase.find('%')));
    if (!length) return 0;
    at += *length;
  }
  return at < text.size() && is_identifier_letter(text[at - 1]) && is_identifier_letter(text[at]) ? 0 : at;
}

bool is_library_name(std::string_view name) {
  const size_t suffix = name.rfind(".so");
  return name.ends_with(".dll") || (suffix != std::string_view::npos && suffix > 0 &&
                                    name.find_first_not_of("0123456789.", suffix + 3) == std::string_view::npos);
}

/// A message, and which of its characters are known to be safe.
class MarkedMessage {
 public:
  explicit MarkedMessage(std::string_view text) : text_(text), is_kept_(text.size()) {}

  /// What the rules classify by.
  void keep_patterns() {
    for (const auto patterns : {message_patterns(), message_openings()}) {
      for (const std::string_view pattern : patterns) {
        for (size_t at = text_.find(pattern); at != std::string_view::npos; at = text_.find(pattern, at + 1))
          keep(at, pattern.size());
      }
    }
  }

  /// What the rules for logs go by. Between a phrase's letters there is only punctuation, or text that is not ASCII.
  void keep_signs() {
    for (const FoundPhrase& found : find_phrases(text_)) {
      for (const auto& [start, end] : {std::pair{found.start, found.end}, {found.also_start, found.also_end}}) {
        if (std::ranges::all_of(text_.substr(start, end - start), [](char c) { return c >= ' '; }))
          keep(start, end - start);
      }
    }
  }

  /// Words of letters alone and short codes, outside quotes, up to the first word that may introduce a secret.
  void keep_plain_words() {
    constexpr size_t kLongestWord = 48;
    char open_quote = 0;
    for (size_t at = 0; at < text_.size(); ++at) {
      const std::string_view word = text_.substr(at, text_.find(' ', at) - at);
      const size_t first = std::min(word.find_first_not_of("([{"), word.size());
      const std::string_view core = word.substr(first, word.find_last_not_of(".,:;!?)]}") + 1 - first);
      const std::string plain = lower(word);
      if (contains_any(plain,
                       {"key", "token", "pass", "secret", "auth", "bearer", "user", "credential", "cookie", "invoked"}))
        return;
      if (open_quote == 0 && (core.starts_with('\'') || core.starts_with('"'))) open_quote = core[0];
      const bool is_word = std::ranges::all_of(
          core, [](unsigned char c) { return std::isalpha(c) != 0 || c == '_' || c == '-' || c == ':' || c == '\''; });
      const bool is_code = (core.size() <= 4 && core.find_first_not_of("-0123456789") == std::string_view::npos) ||
                           (core.size() <= 10 && core.starts_with("0x") && name_length(core) == core.size());
      if (open_quote == 0 && core.size() <= kLongestWord && (is_word || is_code)) keep(at, word.size());
      if (core.size() > 1 && core.ends_with(open_quote)) open_quote = 0;
      at += word.size();
    }
  }

  void keep_phrases() {
    for (size_t at = 0; at < text_.size(); ++at) {
      if (at > 0 && is_identifier_letter(text_[at - 1]) && is_identifier_letter(text_[at])) continue;
      const std::string_view rest = text_.substr(at);
      for (const std::string_view phrase : safe_phrases()) {
        if (phrase[0] == rest[0] || phrase[0] == '%') keep(at, phrase_length(phrase, rest));
      }
      const std::string_view word = rest.substr(0, name_length(rest));
      if (word.ends_with("ExecutionProvider") && (word.starts_with("Azure") || find_provider(word) != nullptr))
        keep(at, word.size());
    }
  }

  /// In a loader's message: each library's name, with its folders if they are a plain path from the root.
  void keep_libraries() {
    const Fault fault = classify_message(text_);
    const bool is_loaders = fault == Fault::LibraryMissing || fault == Fault::LibraryVersion ||
                            fault == Fault::DriverMissing || fault == Fault::CudnnMixed ||
                            is_from_a_loader(sign_of(text_)) ||
                            contains_any(text_, {"Failed to load library", "Error loading"});
    for (size_t at = 0; is_loaders && at < text_.size(); ++at) {
      std::string_view path = text_.substr(at, name_length(text_.substr(at), "./+-"));
      const size_t end = at + path.size();
      while (path.ends_with('.')) path.remove_suffix(1);
      const bool is_plain = path.starts_with('/') && (at == 0 || std::string_view(" \"'`(").contains(text_[at - 1]));
      const size_t name = path.rfind('/') + 1;
      if (is_library_name(path.substr(name))) is_plain ? keep(at, path.size()) : keep(at + name, path.size() - name);
      at = end;
    }
  }

  [[nodiscard]] std::string kept() const {
    std::string result;
    for (size_t at = 0, end = 0; at < text_.size(); at = end) {
      while (end < text_.size() && is_kept_[end] == is_kept_[at]) ++end;
      const std::string_view part = text_.substr(at, end - at);
      if (is_kept_[at] || is_punctuation(part)) {
        result += part;
        continue;
      }
      const bool needs_space = !result.empty() && !result.ends_with(' ') && !result.ends_with('=');
      result += fmt("{}{}{}", needs_space ? " " : "", kWithheld, end < text_.size() && text_[end] != ' ' ? " " : "");
    }
    return result;
  }

 private:
  /// The little that stands between two phrases.
  static bool is_punctuation(std::string_view part) {
    return part.size() <= 5 && part.find_first_not_of(" .,:;'\"`()[]{}!") == std::string_view::npos;
  }

  void keep(size_t at, size_t length) { std::fill_n(is_kept_.begin() + static_cast<ptrdiff_t>(at), length, true); }

  std::string_view text_;
  std::vector<bool> is_kept_;
};

MarkedMessage known_parts(std::string_view text) {
  MarkedMessage message(text);
  message.keep_patterns();
  message.keep_signs();
  message.keep_phrases();
  message.keep_libraries();
  return message;
}

/// Arguments can look like anything, a known phrase included.
std::string without_arguments(std::string_view message) {
  const std::string_view text = message.substr(0, kLongestMessage);
  const size_t at = text.find(kArguments);
  return at == std::string::npos ? std::string(text) : fmt("{} {}", text.substr(0, at + kArguments.size()), kWithheld);
}

}  // namespace

std::string readable_message(std::string_view message) {
  const std::string text = without_arguments(message);
  MarkedMessage marked = known_parts(text);
  marked.keep_plain_words();
  return marked.kept();
}

std::string safe_message(std::string_view message) {
  std::string text = without_arguments(message);
  // A mark can part two phrases that ran into each other, so that less is known the second time.
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds; ++round) {
    std::string known = known_parts(text).kept();
    if (known == text) return text;
    text = std::move(known);
  }
  return std::string(kWithheld);
}

}  // namespace whereran::inline catalog::inline safe
