#pragma once

// Slow to compile: include it only from the few files that map types to JSON.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "util/error.hpp"
#include "util/names.hpp"

namespace whereran {

using Json = nlohmann::ordered_json;

template <NamedEnum E>
void to_json(Json& json, E value) {
  json = name_of(value);
}

template <NamedEnum E>
void from_json(const Json& json, E& value) {
  const auto& name = json.get_ref<const std::string&>();
  const auto known = from_name<E>(name);
  if (!known) throw FormatError("it holds the unknown value \"" + name + "\"");
  value = *known;
}

template <typename T>
void put_field(Json& json, const char* key, const T& value) {
  json[key] = value;
}

template <typename T>
void put_field(Json& json, const char* key, const std::optional<T>& value) {
  json[key] = value ? Json(*value) : Json();
}

/// A field that is absent or null keeps its default.
template <typename T>
void get_field(const Json& json, const char* key, T& value) {
  if (!json.is_object()) throw FormatError(std::string("an object with \"") + key + "\" was expected");
  const auto field = json.find(key);
  if (field != json.end() && !field->is_null()) field->get_to(value);
}

template <typename T>
void get_field(const Json& json, const char* key, std::optional<T>& value) {
  if (json.contains(key) && !json[key].is_null()) get_field(json, key, value.emplace());
}

/// Bytes that are not UTF-8 become U+FFFD.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
std::string serialize(const T& value) {
  return dump(Json(value));
}

template <typename T>
T deserialize(std::string_view text) {
  try {
    return Json::parse(text).get<T>();
  } catch (const Json::exception& error) {
    throw FormatError(error.what());
  }
}

}  // namespace whereran

#define WHERERAN_PUT_FIELD(field) put_field(json, #field, value.field);
#define WHERERAN_GET_FIELD(field) get_field(json, #field, value.field);

/// Maps a struct to an object with the same field names.
#define WHERERAN_JSON(Type, ...)                                                    \
  void to_json(Json& json, const Type& value) {                                     \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WHERERAN_PUT_FIELD, __VA_ARGS__))      \
  }                                                                                 \
  void from_json(const Json& json, Type& value) { /* NOLINT(*-macro-parentheses) */ \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WHERERAN_GET_FIELD, __VA_ARGS__))      \
  }

/// Lets json.hpp's serialize and deserialize be used for a type.
#define WHERERAN_SERIALIZED(Type)              \
  template std::string serialize(const Type&); \
  template Type deserialize(std::string_view); /* NOLINT(*-macro-parentheses) */
