#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <format>
#include <optional>
#include <string_view>

namespace whereran::inline util {

/// An enum that has names declares `constexpr auto names_of(E)`, which lists them in the enum's order.
template <typename E>
concept NamedEnum = requires(E value) { names_of(value); };

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return names_of(value).at(static_cast<size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> from_name(std::string_view name) {
  const auto& names = names_of(E{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (name == names.at(i)) return static_cast<E>(i);
  }
  return std::nullopt;
}

template <NamedEnum E>
bool is_one_of(E value, std::initializer_list<E> choices) {
  return std::ranges::contains(choices, value);
}

}  // namespace whereran::inline util

template <whereran::NamedEnum E>
struct std::formatter<E> : std::formatter<std::string_view> {  // NOLINT(*-std-namespace-modification): E is ours.
  auto format(E value, std::format_context& context) const {
    return formatter<string_view>::format(whereran::name_of(value), context);
  }
};
