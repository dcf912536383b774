#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "util/text.hpp"

namespace whereran::config {

/// A table in a TOML file. Each reader throws InputError, with the file and the line, for a value of another kind, and
/// gives nothing for a key that is absent.
class TomlTable {
 public:
  /// In UTF-8 or UTF-16, and up to 16 MiB. `help` is for a file that is not TOML.
  static TomlTable read(const std::string& path, const std::string& help = "");
  static TomlTable parse(std::string_view text, const std::string& path, const std::string& help = "");

  /// Refuses any other key, and names the nearest of these.
  void allow_only(const Strings& known) const;
  /// Refuses a file whose key `format` is not this. `kind` is what the file should be, as in "lock".
  void require_format(int64_t format, std::string_view kind, const std::string& help) const;
  [[nodiscard]] Strings keys() const;
  [[nodiscard]] bool is_table(const std::string& key) const;

  [[nodiscard]] std::optional<std::string> text(const std::string& key) const;
  /// One text will do for a list.
  [[nodiscard]] Strings texts(const std::string& key) const;
  [[nodiscard]] std::optional<double> number(const std::string& key, double least, double most) const;
  [[nodiscard]] std::optional<int64_t> whole_number(const std::string& key) const;
  [[nodiscard]] std::vector<double> numbers(const std::string& key) const;
  /// Numbers, each as a size, or as -1 for any size.
  [[nodiscard]] std::vector<int64_t> sizes(const std::string& key) const;
  /// A table of texts.
  [[nodiscard]] std::map<std::string, std::string> named_texts(const std::string& key) const;
  /// A text, number or boolean, or a list of those with commas between.
  [[nodiscard]] std::string as_text(const std::string& key) const;
  [[nodiscard]] std::optional<TomlTable> table(const std::string& key) const;
  /// One table will do for an array of them.
  [[nodiscard]] std::vector<TomlTable> tables(const std::string& key) const;

  /// Does `step`, and gives any InputError that it throws the key's line.
  void at(const std::string& key, const std::function<void()>& step) const;
  /// At the key's line, or at the table's if it has no such key.
  [[noreturn]] void refuse(const std::string& key, const std::string& message, const std::string& help = "") const;

 private:
  struct Place;
  explicit TomlTable(std::shared_ptr<const Place> place) : place_(std::move(place)) {}

  std::shared_ptr<const Place> place_;
};

/// A TOML string. Bytes that are not UTF-8 are spelt out.
std::string toml_text(std::string_view text);
std::string toml_list(const Strings& texts);
std::string toml_sizes(const std::vector<int64_t>& sizes);
std::string toml_section(std::string_view name, const std::map<std::string, std::string>& texts);
/// Keys are quoted where they must be. The values are TOML already.
std::string toml_inline(const std::map<std::string, std::string>& values);

}  // namespace whereran::config
