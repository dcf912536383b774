#include "model/pipelines/config_file.hpp"

#include "evidence/json/mapping.hpp"
#include "os/file.hpp"
#include "util/encoding.hpp"

namespace whereran::model::inline pipelines {

ConfigFile::ConfigFile(const std::string& path) {
  constexpr uint64_t kLargestFile = 16U << 20U;
  constexpr int64_t kLargestSize = 1 << 20;
  if (!os::is_file(path)) return;
  if (os::file_size(path) > kLargestFile)
    throw InputError(fmt("{} is over 16 MiB, which is too large for a model's settings file", path));
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth <= 3; };
  // Python writes -Infinity and NaN, which are not JSON.
  std::string text = decode_text(os::MappedFile(path).bytes());
  for (const char* word : {" -Infinity", " Infinity", " NaN"}) text = replace_all(std::move(text), word, " null");
  const Json json = json::parse(text, is_shallow, false);
  if (!json.is_object()) throw InputError(fmt("{} is not a JSON object", path), "copy or export it again");
  const std::function<void(const std::string&, const Json&)> keep = [&](const std::string& key, const Json& value) {
    if (value.is_string()) texts_[key] = value;
    int64_t size = value.is_array() ? std::ssize(value) : 0;
    if (value.is_number_integer()) size = value;
    if (size > 0 && size <= kLargestSize) sizes_[key] = size;
    if (value.is_number_integer() && size >= 0 && size <= kLargestSize) numbers_[key] = size;
    if (!value.is_object()) return;
    for (const auto& [inner_key, inner] : value.items()) keep(fmt("{}.{}", key, inner_key), inner);
  };
  for (const auto& [key, value] : json.items()) keep(key, value);
}

std::optional<int64_t> ConfigFile::size(const std::string& key) const {
  return sizes_.contains(key) ? std::optional(sizes_.at(key)) : std::nullopt;
}

std::optional<int64_t> ConfigFile::number(const std::string& key) const {
  return numbers_.contains(key) ? std::optional(numbers_.at(key)) : std::nullopt;
}

std::string ConfigFile::text(const std::string& key) const { return texts_.contains(key) ? texts_.at(key) : ""; }

}  // namespace whereran::model::inline pipelines
