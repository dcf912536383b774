#include "host/log_reader.hpp"

#include "catalog/ort_messages.hpp"
#include "os/file.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/redaction.hpp"

namespace whereran::host {
namespace {

constexpr size_t kBatch = size_t{256} * 1024;
/// How much of a line is read on each side of a pattern, and how much of that is kept.
constexpr size_t kReach = 2048;
constexpr size_t kLongestQuote = 400;
/// Past these, a pattern's further lines are only counted.
constexpr size_t kMostLookedAt = 2000;
constexpr size_t kMostMatches = 200;

size_t count_lines(std::string_view text) {
  size_t lines = 0;
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++lines;
  return lines;
}

/// Where the JSON string that holds `offset` starts and ends. The whole line if it is not JSON.
std::string unwrapped(std::string_view line, size_t offset) {
  const auto is_quote = [&](size_t at) {
    return line[at] == '"' && (at == 0 || (at - 1 - line.find_last_not_of('\\', at - 1)) % 2 == 0);
  };
  size_t start = offset;
  while (start > 0 && !is_quote(start - 1)) --start;
  if (start == 0 || !trim(line.substr(0, start - 1)).ends_with("\":")) return std::string(line);
  std::string text;
  for (size_t at = start; at < line.size() && line[at] != '"'; ++at) {
    if (line[at] != '\\' || at + 1 == line.size()) {
      text += line[at];
    } else if (const auto point = line[++at] == 'u' ? parse_integer(line.substr(at + 1, 4), 16) : std::nullopt) {
      if (*point > 0)
        text += decode_text(std::string{'\xFF', '\xFE', static_cast<char>(*point), static_cast<char>(*point >> 8)});
      at += 4;
    } else {
      text += std::string_view("nrt").contains(line[at]) ? (line[at] == 't' ? ' ' : '\n') : line[at];
    }
  }
  return text;
}

std::string without_colours(std::string_view text) {
  std::string plain;
  for (size_t at = text.find("\x1b["); at != std::string_view::npos; at = text.find("\x1b[")) {
    plain += text.substr(0, at);
    text.remove_prefix(std::min(text.find_first_not_of("0123456789;", at + 2), text.size() - 1) + 1);
  }
  return plain.append(text);
}

/// What comes before a message is the logger's, and may name a host or a user.
std::string quote_of(std::string_view line, std::string_view pattern) {
  if (line.contains(pattern)) {
    // One JSON record may hold several lines, and a progress bar leaves several on one.
    line.remove_prefix(line.find_last_of("\r\n", line.find(pattern)) + 1);
    line = line.substr(0, line.find_first_of("\r\n"));
  }
  const size_t at = line.find(pattern);
  size_t start = at == std::string_view::npos || at == 0 ? 0 : line.find_last_of(" ]", at - 1) + 1;
  for (const std::string_view opening : message_openings()) start = std::min(start, line.find(opening));
  return redacted(plain_message(line.substr(start)));
}

/// PowerShell breaks what a program writes to stderr at the console's width, in the middle of words too.
std::string rejoined(std::string_view text) {
  constexpr size_t kWidestConsole = 260;
  constexpr size_t kMostLines = 12;
  std::string whole;
  size_t count = 0;
  for (auto& line : split(without_colours(text), '\n')) {
    std::erase(line, '\r');
    if (count > 0 && (line.empty() || line.contains(":onnxruntime:") || line.starts_with("At line:"))) break;
    whole += line;
    if (line.size() > kWidestConsole || ++count == kMostLines) break;
  }
  return whole;
}

/// Where another writer has added UTF-8 to a log that PowerShell began in UTF-16.
size_t start_of_narrow_text(std::string_view bytes) {
  constexpr size_t kRun = 24;
  const auto is_ascii = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r'; };
  for (size_t at = 0; at + kRun <= bytes.size(); at += kRun) {
    const std::string_view run = bytes.substr(at, kRun);
    // Chinese in UTF-16 can look like ASCII too, but seldom like ASCII with spaces.
    if (std::ranges::all_of(run, is_ascii) && run.contains(' ')) return bytes.rfind('\0', at) + 1;
  }
  return std::string_view::npos;
}

bool has_container_prefix(std::string_view line) {
  const std::string plain = without_colours(line);
  const std::string_view name = trim(std::string_view(plain).substr(0, plain.find(" | ")));
  const size_t dash = name.find_last_of("-_");
  const bool is_compose = plain.contains(" | ") && !name.contains(' ') && dash != std::string_view::npos &&
                          name.size() - dash <= 3 && !std::isdigit(static_cast<unsigned char>(name[0])) &&
                          parse_integer(name.substr(dash + 1));
  return is_compose || contains_any(plain, {R"("stream":"std)", " stderr F ", " stdout F ", "[pod/"});
}

}  // namespace

LogReader::LogReader() : search_(log_patterns()), looked_at_(log_patterns().size()), last_match_(looked_at_.size()) {}

void LogReader::feed(std::string_view bytes) {
  raw_ += bytes;
  if (raw_.size() < kBatch) return;
  decode();
  // A line longer than a batch is cut where there is room for a pattern and its reach on either side.
  const size_t end = text_.rfind('\n') + 1;
  if (text_.size() - end <= kBatch) return scan(end);
  const std::string tail = text_.substr(text_.size() - kReach);
  scan(text_.size());
  text_ = tail;
}

LogEvidence LogReader::finish() {
  decode();
  scan(text_.size());
  if (ends_in_line_) ++log_.lines;
  return std::move(log_);
}

void LogReader::decode() {
  if (!mark_) {
    for (const std::string_view magic : {"\x1F\x8B", "\x28\xB5\x2F\xFD", "\xFD\x37zXZ", "PK\x03\x04", "BZh91AY"}) {
      if (raw_.starts_with(magic)) throw FormatError("it is compressed");
    }
    mark_ = raw_.starts_with("\xFF\xFE") || raw_.starts_with("\xFE\xFF") ? raw_.substr(0, 2) : "";
    raw_.erase(0, mark_->size());
  }
  const size_t before = text_.size();
  if (!mark_->empty()) {
    const size_t narrow = start_of_narrow_text(raw_);
    const size_t whole = std::min(narrow, raw_.size()) / 2 * 2;
    append_utf16(std::string_view(raw_).substr(0, whole), mark_ == "\xFE\xFF" ? std::endian::big : std::endian::little,
                 text_);
    raw_.erase(0, whole);
    if (narrow != std::string::npos) mark_ = "";
  }
  if (mark_->empty()) {
    text_ += raw_;
    raw_.clear();
  }
  // On Windows, ORT writes UTF-16 with no mark into a stream that is otherwise UTF-8.
  const size_t zero = text_.find('\0', before);
  if (zero != std::string::npos)
    text_.erase(std::remove(text_.begin() + static_cast<ptrdiff_t>(zero), text_.end(), '\0'), text_.end());
}

void LogReader::scan(size_t length) {
  const std::string_view text = std::string_view(text_).substr(0, length);
  counted_ = 0;
  search_.scan(text, [&](size_t pattern, size_t offset) { take(pattern, text, offset); });
  log_.lines += count_lines(text.substr(counted_));
  if (!text.empty()) ends_in_line_ = !text.ends_with('\n');
  text_.erase(0, length);
}

void LogReader::take(size_t pattern, std::string_view text, size_t offset) {
  log_.lines += count_lines(text.substr(counted_, offset - counted_));
  counted_ = offset;
  const size_t from = offset - std::min(offset, kReach);
  const size_t start = from + (text.substr(from, offset - from).rfind('\n') + 1);
  const std::string_view ahead = text.substr(offset, kReach);
  const std::string_view line = text.substr(start, offset - start + std::min(ahead.find('\n'), ahead.size()));
  if (!may_speak_of_ort(pattern, line)) return;
  if (log_patterns()[pattern] == kErrorLine && looked_at_[pattern] >= kMostLookedAt) return;
  if (++looked_at_[pattern] <= kMostLookedAt) {
    std::string quote = quote_of(without_colours(unwrapped(line, offset - start)), log_patterns()[pattern]);
    if (log_patterns()[pattern] == kErrorLine) {
      // A line that says more has a pattern of its own.
      if (classify_message(line) != Fault::UnknownError) return;
      const std::string whole = quote_of(rejoined(ahead), kErrorLine);
      if (classify_message(whole) != Fault::UnknownError) quote = whole;
    }
    // A long path must not push the cause out of the quote.
    if (quote.size() > kLongestQuote && classify_message(quote.substr(0, kLongestQuote)) == classify_message(quote))
      quote.resize(kLongestQuote);
    const std::string key = message_key(quote);
    // A pattern's first match is always kept, so that harmless messages cannot crowd out a fault.
    if (!has(keys_, key) && (keys_.size() < kMostMatches || !last_match_[pattern])) {
      keys_.push_back(key);
      log_.matches.push_back({.line = log_.lines + 1, .text = std::move(quote)});
      log_.from_container |= has_container_prefix(line);
    }
    if (has(keys_, key)) last_match_[pattern] = static_cast<size_t>(std::ranges::find(keys_, key) - keys_.begin());
  }
  const std::optional<size_t> match = last_match_[pattern];
  if (!match || last_counted_ == std::pair(*match, log_.lines + 1)) return;
  last_counted_ = {*match, log_.lines + 1};
  ++log_.matches[*match].count;
}

LogEvidence read_log(const std::string& path) {
  const std::string name = path == "-" ? "stdin" : path;
  const os::Descriptor file = os::open_stream(path);
  if (!file || os::is_folder(path))
    throw InputError(fmt("cannot read {}: {}", name, file ? "Is a directory" : os::system_error_text()));
  LogReader reader;
  std::string buffer(kBatch, '\0');
  try {
    for (std::string_view block; !(block = os::read_some(file.get(), buffer)).empty();) reader.feed(block);
    LogEvidence log = reader.finish();
    log.name = name;
    if (log.lines == 0) throw InputError(fmt("{} is empty", name), "ORT logs to stderr: save it with 2>&1");
    return log;
  } catch (const FormatError& error) {
    throw InputError(fmt("{} cannot be read as a log: {}", name, error.what()),
                     "unpack it into a pipe, as in zcat FILE | whereran doctor --log -");
  }
}

}  // namespace whereran::host
