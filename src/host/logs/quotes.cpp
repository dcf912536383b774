#include "host/logs/quotes.hpp"

#include "catalog/logged/clues.hpp"
#include "catalog/ort_messages.hpp"
#include "util/redaction.hpp"

namespace whereran::host::inline logs {
namespace {

constexpr size_t kLongestQuote = 400;
constexpr size_t kLongestUnknownQuote = 1200;

size_t start_of_word(std::string_view text, size_t at) { return at == 0 ? 0 : text.find_last_of(" ]", at - 1) + 1; }

size_t start_of_word_before(std::string_view text, size_t at) {
  const size_t last = text.substr(0, start_of_word(text, at)).find_last_not_of(' ');
  return last == std::string_view::npos ? 0 : start_of_word(text, last);
}

size_t first_opening(std::string_view text) {
  size_t start = text.size();
  for (const std::string_view opening : message_openings()) start = std::min(start, text.find(opening));
  return start;
}

/// Where a message starts that has no known phrase, or only one such as ORT's header.
size_t start_of_unknown(std::string_view text) {
  if (const size_t header = text.find(":onnxruntime:");
      header != std::string_view::npos && text.find("] ", header) != std::string_view::npos)
    return text.find("] ", header) + 2;
  const std::string plain = lower(text);
  size_t start = first_opening(text);
  if (const auto found = leading_phrase(text)) start = std::min(start, start_of_word(text, found->start));
  for (const std::string_view word : kErrorWords) {
    if (plain.contains(word)) start = std::min(start, start_of_word(text, plain.find(word)));
  }
  // The words before it, back to the logger's last mark.
  return text.substr(0, start).find_last_of(":]|>") + 1;
}

std::string text_of(std::string_view text, const FoundPhrase& found) {
  const Sign sign = found.phrase->sign;
  const bool follows_its_subject = is_from_a_loader(sign) || sign == Sign::CopyCount || sign == Sign::NotBuilt;
  const size_t phrase = std::min(found.start, found.also_start);
  const size_t start = follows_its_subject ? start_of_word_before(text, phrase) : start_of_word(text, phrase);
  std::string quote = redacted(plain_message(text.substr(std::min(start, first_opening(text)))));
  if (sign_of(quote) != sign) quote = redacted(std::string(text.substr(phrase)));
  // A long path must not push the cause out of the quote.
  const std::string_view head = std::string_view(quote).substr(0, kLongestQuote);
  if (sign_of(head) == sign && missed_library(head) == missed_library(quote)) quote.resize(head.size());
  return quote;
}

std::string key_of(Sign sign, const LogMatch& match) {
  constexpr size_t kTellingLength = 24;
  std::string_view subject = between(match.text, "Op type: ", " ").value_or("");
  if (has(std::array{Sign::NotBuilt, Sign::Switched, Sign::CreationFailed, Sign::LibraryVersion, Sign::CopyCount,
                     Sign::NodeCount, Sign::Partitioned, Sign::AmdArchUnsupported},
          sign))
    subject = match.text;
  if (sign == Sign::Unknown) subject = std::string_view(match.text).substr(0, kTellingLength);
  return fmt("{} {} {} {}", static_cast<int>(sign), match.provider, missed_library(match.text), subject);
}

}  // namespace

std::optional<Quote> quote_of(const WholeMessage& message, std::string_view around) {
  const std::string_view all = message.text;
  const auto found = leading_phrase(all, message.own_start, message.own_end);
  Quote quote{.sign = found ? found->phrase->sign : Sign::Unknown};
  // A line beside it that has a known phrase is a message of its own.
  const auto is_known = [&](size_t from, size_t to) { return sign_of(all.substr(from, to - from)) != Sign::Unknown; };
  const size_t earliest = is_known(0, message.own_start) ? message.own_start : 0;
  const bool counts = found && is_in_scope(found->phrase->scope, all.substr(earliest), around);
  if (quote.sign == Sign::Harmless || (!counts && !speaks_of_an_error(message.own(), around))) return std::nullopt;
  if (!counts && quote.sign != Sign::Unknown) return std::nullopt;

  const bool is_followed = is_known(message.own_end, all.size());
  if (quote.sign == Sign::Unknown && is_followed && is_unfinished(message.own())) return std::nullopt;
  const size_t from = quote.sign == Sign::Unknown ? message.own_start : earliest;
  const std::string_view text = all.substr(from, (is_followed ? message.own_end : all.size()) - from);
  const auto own = leading_phrase(text);
  if (own && quote.sign != Sign::Unknown) {
    quote.match.text = text_of(text, *own);
  } else {
    quote.match.text = redacted(plain_message(text.substr(start_of_unknown(text)))).substr(0, kLongestUnknownQuote);
  }
  quote.sign = sign_of(quote.match.text);
  for (const std::string_view place : {std::string_view(quote.match.text), text}) {
    if (quote.match.provider.empty()) quote.match.provider = provider_named_in(place);
  }
  if (quote.match.provider.empty() && quote.sign >= Sign::HiddenByEncoding && around.contains("File \""))
    quote.match.provider = provider_named_in(around);
  quote.key = key_of(quote.sign, quote.match);
  return quote;
}

}  // namespace whereran::host::inline logs
