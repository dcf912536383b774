#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "evidence/setup.hpp"
#include "util/pattern_search.hpp"

namespace whereran::host {

/// Picks the lines that ORT and its libraries print about a fault out of a log of any size, in constant memory.
class LogReader {
 public:
  LogReader();

  /// The next bytes, cut anywhere. Throws FormatError if the first show that it is compressed.
  void feed(std::string_view bytes);
  LogEvidence finish();

 private:
  void decode();
  void scan(size_t length);
  void take(size_t pattern, std::string_view text, size_t offset);

  PatternSearch search_;
  /// Bytes that are not yet decoded, and text that is not yet scanned.
  std::string raw_;
  std::string text_;
  /// The byte order mark, if it is UTF-16.
  std::optional<std::string> mark_;
  /// For each pattern: how many of its lines have been looked at closely, and the match that its last one went to.
  std::vector<size_t> looked_at_;
  std::vector<std::optional<size_t>> last_match_;
  /// One for each match: lines with the same key mean the same.
  Strings keys_;
  /// How much of text_ has had its lines counted.
  size_t counted_ = 0;
  /// A match and a line, so that a line with two patterns counts once.
  std::pair<size_t, uint64_t> last_counted_;
  bool ends_in_line_ = false;
  LogEvidence log_;
};

/// Reads a file or a pipe; stdin for "-". Throws InputError.
LogEvidence read_log(const std::string& path);

}  // namespace whereran::host
