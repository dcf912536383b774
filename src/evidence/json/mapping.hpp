#pragma once

// Slow to compile: include it only from the few files that map types to JSON.

// An enum with no mapping must not compile. The library would store its number, and read any number back.
#define JSON_DISABLE_ENUM_SERIALIZATION 1  // NOLINT(*-macro-to-enum)

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "util/error.hpp"
#include "util/names.hpp"

/// An enum is stored as its name, whichever namespace it is in.
template <whereran::NamedEnum E>
struct nlohmann::adl_serializer<E> {
  static void to_json(ordered_json& json, E value) { json = whereran::name_of(value); }

  static void from_json(const ordered_json& json, E& value) {
    const auto& name = json.get_ref<const std::string&>();
    const auto known = whereran::from_name<E>(name);
    if (!known) throw whereran::FormatError("it holds the unknown value \"" + name + "\"");
    value = *known;
  }
};

namespace whereran::inline evidence::inline json {

using Json = nlohmann::ordered_json;

/// Throws FormatError if it is no array.
const Json::array_t& items_of(const Json& json);

/// A vector's items go straight to their own functions, which spares the compiler the library's search for each type's.
template <typename T>
void put_value(Json& json, const T& value) {
  nlohmann::adl_serializer<T>::to_json(json, value);
}

template <typename T>
void put_value(Json& json, const std::vector<T>& values) {
  json = Json::array();
  for (const T& value : values) put_value(json.emplace_back(), value);
}

template <typename T>
void put_value(Json& json, const std::optional<T>& value) {
  if (value) put_value(json, *value);
}

template <typename T>
void get_value(const Json& json, T& value) {
  nlohmann::adl_serializer<T>::from_json(json, value);
}

template <typename T>
void get_value(const Json& json, std::vector<T>& values) {
  values.clear();
  for (const Json& item : items_of(json)) get_value(item, values.emplace_back());
}

template <typename T>
void get_value(const Json& json, std::optional<T>& value) {
  get_value(json, value.emplace());
}

/// The first makes the field. The second gives nothing for one that is absent or null.
Json& new_field(Json& json, const char* key);
const Json* find_field(const Json& json, const char* key);

template <typename T>
[[gnu::noinline]] void put_field(Json& json, const char* key, const T& value) {
  put_value(new_field(json, key), value);
}

/// A field that is absent or null keeps its default.
template <typename T>
[[gnu::noinline]] void get_field(const Json& json, const char* key, T& value) {
  if (const Json* field = find_field(json, key)) get_value(*field, value);
}

template <typename Variant, size_t Index = 0>
Variant read_alternative(const Json& json, std::span<const char* const> names) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    throw FormatError("it holds a value of an unknown kind");
  } else {
    return json.contains(names[Index]) ? json[names[Index]].get<std::variant_alternative_t<Index, Variant>>()
                                       : read_alternative<Variant, Index + 1>(json, names);
  }
}

/// The key under which a field is stored: its own name, unless a line like WHERERAN_STORED_AS(Gpu, maker, "vendor")
/// gives another.
template <auto Field>
constexpr const char* kStoredAs = nullptr;

/// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json);
/// Json::parse, compiled once.
Json parse(std::string_view text, const Json::parser_callback_t& keeps = nullptr, bool throws = true);

template <typename T>
std::string serialize(const T& value) {
  return dump(Json(value));
}

template <typename T>
T deserialize(std::string_view text) {
  try {
    return parse(text).get<T>();
  } catch (const Json::exception& error) {
    throw FormatError(error.what());
  }
}

}  // namespace whereran::inline evidence::inline json

#define WHERERAN_STORED_AS(Type, field, key) \
  template <>                                \
  constexpr inline const char* kStoredAs<&Type::field> = key;

#define WHERERAN_KEY(field) (kStoredAs<&Struct::field> != nullptr ? kStoredAs<&Struct::field> : #field)
#define WHERERAN_PUT_FIELD(field) put_field(json, WHERERAN_KEY(field), value.field);
#define WHERERAN_GET_FIELD(field) get_field(json, WHERERAN_KEY(field), value.field);

/// The bodies of a to_json and a from_json, for a type that needs more than WHERERAN_JSON gives.
#define WHERERAN_PUT(Type, ...) \
  using Struct = Type;          \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WHERERAN_PUT_FIELD, __VA_ARGS__))
#define WHERERAN_GET(Type, ...) \
  using Struct = Type;          \
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WHERERAN_GET_FIELD, __VA_ARGS__))

/// Maps a struct to an object with the same field names.
#define WHERERAN_JSON(Type, ...)                                                  \
  void to_json(Json& json, const Type& value) { WHERERAN_PUT(Type, __VA_ARGS__) } \
  void from_json(const Json& json, Type& value) { WHERERAN_GET(Type, __VA_ARGS__) } /* NOLINT(*-macro-parentheses) */

#define WHERERAN_JSON_EMPTY(Type)     \
  void to_json(Json&, const Type&) {} \
  void from_json(const Json&, Type&) {} /* NOLINT(*-macro-parentheses) */

/// Maps a variant to an object with one key: the name, among these, of the alternative that it holds.
#define WHERERAN_JSON_VARIANT(Type, ...)                                                       \
  constexpr std::array<const char*, std::variant_size_v<Type>> k##Type##Names{__VA_ARGS__};    \
  void to_json(Json& json, const Type& value) {                                                \
    std::visit([&](const auto& own) { json[k##Type##Names.at(value.index())] = own; }, value); \
  }                                                                                            \
  void from_json(const Json& json, Type& value) {                                              \
    value = read_alternative<Type>(json, k##Type##Names);                                      \
  } /* NOLINT(*-macro-parentheses) */

/// Lets json.hpp's serialize and deserialize be used for a type.
#define WHERERAN_SERIALIZED(Type)              \
  template std::string serialize(const Type&); \
  template Type deserialize(std::string_view); /* NOLINT(*-macro-parentheses) */
