#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "evidence/setup.hpp"

namespace whereran::host::inline logs {

/// Picks the messages about a fault out of a log of any size, in constant memory.
class LogReader {
 public:
  LogReader();

  /// The next bytes, cut anywhere. Throws FormatError if the first show that it is compressed.
  void feed(std::string_view bytes);
  LogEvidence finish();

 private:
  /// A line, or a part of a long one: where it starts in the squeezed text and in text_, and its line from 1.
  struct Piece {
    size_t squeezed;
    size_t start;
    uint64_t line;
  };

  /// Of one phrase or error word: how many of its lines were looked at, how many gave a match, and the last such match.
  struct Tally {
    size_t looks = 0;
    size_t quotes = 0;
    std::optional<size_t> last_match;
    bool has_several_matches = false;
  };

  /// For one match.
  struct Known {
    std::string key;
    uint64_t last_line = 0;
  };

  void decode();
  void squeeze_lines(size_t end);
  /// Takes the phrases that start before `limit` in text_.
  void scan(size_t limit);
  [[nodiscard]] const Piece& piece_at(size_t squeezed) const;
  [[nodiscard]] size_t place_of(size_t squeezed) const;
  void take(size_t pattern, size_t offset, size_t length);
  void count(size_t match, uint64_t line);

  /// Bytes that are not yet decoded; and text that is scanned up to scanned_, whose start is kept for what follows.
  std::string raw_;
  std::string text_;
  size_t scanned_ = 0;
  std::string squeezed_;
  std::vector<Piece> pieces_;
  /// The byte order mark, if it is UTF-16.
  std::optional<std::string> mark_;
  std::vector<Tally> tallies_;
  std::vector<Known> known_;
  /// The last line of the latest unknown error.
  uint64_t quoted_line_ = 0;
  LogEvidence log_;
};

/// Reads a file or a pipe; stdin for "-". Throws InputError.
LogEvidence read_log(const std::string& path);

}  // namespace whereran::host::inline logs
