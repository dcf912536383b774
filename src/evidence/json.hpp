#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "evidence/evidence.hpp"

namespace whereran {

/// One line of JSON. Defined for the types that pass between processes.
template <typename T>
std::string serialize(const T& value);

/// Throws FormatError if the text is not what serialize writes.
template <typename T>
T deserialize(std::string_view text);

void to_json(nlohmann::ordered_json& json, const Evidence& value);
void from_json(const nlohmann::ordered_json& json, Evidence& value);
/// For evidence from a file. Throws FormatError if an index in it leads nowhere.
void require_sound(const Evidence& value);

void to_json(nlohmann::ordered_json& json, const Machine& value);
void from_json(const nlohmann::ordered_json& json, Machine& value);
void to_json(nlohmann::ordered_json& json, const Application& value);
void from_json(const nlohmann::ordered_json& json, Application& value);
void to_json(nlohmann::ordered_json& json, const Timing& value);
void from_json(const nlohmann::ordered_json& json, Timing& value);
void to_json(nlohmann::ordered_json& json, const InputUsed& value);
void from_json(const nlohmann::ordered_json& json, InputUsed& value);

}  // namespace whereran
