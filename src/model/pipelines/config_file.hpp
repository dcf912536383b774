#pragma once

#include <map>
#include <optional>
#include <string>

#include "util/names.hpp"

namespace whereran::model::inline pipelines {

/// The sizes and names in a JSON file beside a model, such as a diffusion part's config.json.
class ConfigFile {
 public:
  /// A file that is not there is empty. Throws InputError if it is not JSON, or is over 16 MiB.
  explicit ConfigFile(const std::string& path);

  /// A whole number from 1 to 2^20, or the length of a list. A key inside an object is "audio.sample_rate".
  [[nodiscard]] std::optional<int64_t> size(const std::string& key) const;
  /// A whole number from 0 to 2^20, and no list.
  [[nodiscard]] std::optional<int64_t> number(const std::string& key) const;
  [[nodiscard]] std::string text(const std::string& key) const;

 private:
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, int64_t> numbers_;
  std::map<std::string, std::string> texts_;
};

}  // namespace whereran::model::inline pipelines
