#include "config/toml_table.hpp"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "os/file.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"

namespace whereran::config {

struct TomlTable::Place {
  std::string path;
  std::shared_ptr<const toml::table> root;
  const toml::table* table;
};

TomlTable TomlTable::read(const std::string& path, const std::string& help) {
  const os::MappedFile file(path);
  if (file.bytes().size() > 16U << 20U) throw InputError(fmt("{} is over 16 MiB, which no config or lock is", path));
  return parse(decode_text(file.bytes()), path, help);
}

TomlTable TomlTable::parse(std::string_view text, const std::string& path, const std::string& help) {
  // toml++ limits the depth of values, and recurses without one for each dot of a key.
  constexpr ptrdiff_t kMostDots = 200;
  const Strings lines = split(text, '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    if (std::ranges::count(lines[i], '.') > kMostDots)
      throw InputError(fmt("{}:{}: the line has more than {} dots", path, i + 1, kMostDots));
  }
  try {
    const auto root = std::make_shared<const toml::table>(toml::parse(text));
    return TomlTable(std::make_shared<const Place>(path, root, root.get()));
  } catch (const toml::parse_error& error) {
    throw InputError(fmt("{}:{}: this is not TOML: {}", path, error.source().begin.line, error.description()), help);
  }
}

void TomlTable::refuse(const std::string& key, const std::string& message, const std::string& help) const {
  const auto entry = place_->table->find(key);
  const auto line = (entry != place_->table->end() ? entry->first.source() : place_->table->source()).begin.line;
  throw InputError(fmt("{}:{}: {}", place_->path, std::max(line, 1U), message), help);
}

void TomlTable::at(const std::string& key, const std::function<void()>& step) const {
  try {
    step();
  } catch (const InputError& error) {
    refuse(key, error.what(), error.error().spelled().help);
  }
}

Strings TomlTable::keys() const {
  Strings names;
  for (const auto& [key, value] : *place_->table) names.emplace_back(key.str());
  return names;
}

bool TomlTable::is_table(const std::string& key) const { return place_->table->get_as<toml::table>(key) != nullptr; }

void TomlTable::allow_only(const Strings& known) const {
  for (const auto& key : keys()) {
    if (!has(known, key))
      refuse(key, fmt("there is no key {} here", key), suggest(lower(key), known, "the keys are " + join(known)));
  }
}

void TomlTable::require_format(int64_t format, std::string_view kind, const std::string& help) const {
  const auto own = whole_number("format");
  if (!own) refuse("format", fmt("this is not a {}", kind), help);
  if (own != format) refuse("format", fmt("its format is {}, and this whereran reads {}", *own, format), help);
}

std::optional<std::string> TomlTable::text(const std::string& key) const {
  const toml::node* node = place_->table->get(key);
  if (node != nullptr && !node->is_string()) refuse(key, key + " must be text, in quotes");
  return node != nullptr ? node->value<std::string>() : std::nullopt;
}

Strings TomlTable::texts(const std::string& key) const {
  const toml::array* array = place_->table->get_as<toml::array>(key);
  if (array == nullptr) return text(key) ? Strings{*text(key)} : Strings{};
  Strings items;
  for (const toml::node& item : *array) {
    if (!item.is_string()) refuse(key, key + " must be a list of texts, each in quotes");
    items.push_back(item.as_string()->get());
  }
  return items;
}

std::optional<double> TomlTable::number(const std::string& key, double least, double most) const {
  const toml::node* node = place_->table->get(key);
  if (node == nullptr) return std::nullopt;
  const auto value = node->is_number() ? node->value<double>() : std::nullopt;
  if (!(value >= least && value <= most)) refuse(key, fmt("{} must be a number from {:g} to {:g}", key, least, most));
  return value;
}

std::optional<int64_t> TomlTable::whole_number(const std::string& key) const {
  const toml::node* node = place_->table->get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_integer() || node->as_integer()->get() < 0) refuse(key, key + " must be a whole number from 0 up");
  return node->as_integer()->get();
}

std::vector<double> TomlTable::numbers(const std::string& key) const {
  const toml::array* array = place_->table->get_as<toml::array>(key);
  const auto is_finite = [](const toml::node& item) {
    return item.is_number() && std::isfinite(item.value_or(NAN + 0.0));
  };
  if (array == nullptr || !std::all_of(array->begin(), array->end(), is_finite))
    refuse(key, key + " must be a list of numbers");
  std::vector<double> values;
  for (const toml::node& item : *array) values.push_back(item.value_or(0.0));
  return values;
}

std::vector<int64_t> TomlTable::sizes(const std::string& key) const {
  std::vector<int64_t> values;
  for (const double size : numbers(key)) values.push_back(static_cast<int64_t>(std::clamp(size, -1.0, 1e15)));
  return values;
}

std::map<std::string, std::string> TomlTable::named_texts(const std::string& key) const {
  std::map<std::string, std::string> values;
  if (const auto named = table(key)) {
    for (const auto& name : named->keys()) values[name] = *named->text(name);
  }
  return values;
}

std::string TomlTable::as_text(const std::string& key) const {
  const auto word = [&](const toml::node& node) {
    if (node.is_boolean()) return std::string(node.value_or(false) ? "1" : "0");
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (node.is_floating_point()) return fmt("{}", node.value_or(0.0));
    if (!node.is_string())
      refuse(key, key + " must be text or a number", node.is_table() ? "a key that has dots in it needs quotes" : "");
    return node.as_string()->get();
  };
  const toml::node& node = place_->table->at(key);
  if (!node.is_array()) return word(node);
  Strings words;
  for (const toml::node& item : *node.as_array()) words.push_back(word(item));
  return join(words, ",");
}

std::optional<TomlTable> TomlTable::table(const std::string& key) const {
  const toml::node* node = place_->table->get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table()) refuse(key, fmt("{0} must be a table, as in {0} = {{ name = \"value\" }}", key));
  return TomlTable(std::make_shared<const Place>(place_->path, place_->root, node->as_table()));
}

std::vector<TomlTable> TomlTable::tables(const std::string& key) const {
  const toml::node* node = place_->table->get(key);
  if (node == nullptr) return {};
  if (node->is_table()) return {*table(key)};
  if (!node->is_array_of_tables()) refuse(key, fmt("each {0} must be a table that starts with [[{0}]]", key));
  std::vector<TomlTable> all;
  for (const toml::node& item : *node->as_array())
    all.push_back(TomlTable(std::make_shared<const Place>(place_->path, place_->root, item.as_table())));
  return all;
}

std::string toml_text(std::string_view text) {
  return '"' + replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string toml_list(const Strings& texts) {
  Strings quoted;
  for (const auto& text : texts) quoted.push_back(toml_text(text));
  return "[" + join(quoted) + "]";
}

std::string toml_sizes(const std::vector<int64_t>& sizes) {
  Strings numbers;
  for (const int64_t size : sizes) numbers.push_back(std::to_string(size));
  return "[" + join(numbers) + "]";
}

std::string toml_section(std::string_view name, const std::map<std::string, std::string>& texts) {
  std::string section = fmt("\n[{}]\n", name);
  for (const auto& [key, text] : texts) section += fmt("{} = {}\n", toml_text(key), toml_text(text));
  return section;
}

std::string toml_inline(const std::map<std::string, std::string>& values) {
  Strings pairs;
  for (const auto& [key, value] : values) {
    const bool is_bare = !key.empty() && std::ranges::all_of(key, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '-';
    });
    pairs.push_back(fmt("{} = {}", is_bare ? key : toml_text(key), value));
  }
  return pairs.empty() ? "{}" : "{ " + join(pairs) + " }";
}

}  // namespace whereran::config
