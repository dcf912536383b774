#pragma once

#include "config/values.hpp"
#include "operations/targets.hpp"

/// A command's flags as data, and those that several commands share.
namespace whereran::cli {

/// A flag, or an argument if its name has no dash.
struct Flag {
  /// A List may be repeated. Required is an argument that must be given. Program is the words of a command to run.
  enum class Form : uint8_t { Switch, Value, List, Required, Program };

  std::string name;
  std::string value_name;
  std::string help;
  Form form;
  /// Gets the name, and each value in turn. Throws InputError.
  std::function<void(std::string_view name, const std::string& text)> take;
};

using Flags = std::vector<Flag>;

struct Subcommand {
  std::string name;
  /// One with none is not listed.
  std::string summary;
  std::string examples;
  std::vector<Flags> flags;
  /// Called once the flags have taken their values. Throws InputError.
  std::function<Status()> run;
};

constexpr const char* kExitStatuses =
    "\n\nExit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.";
constexpr const char* kModelHelp = "An .onnx or .ort file, or a folder of them such as a Stable Diffusion pipeline";

inline std::string any_text(std::string_view /*name*/, std::string_view text) { return std::string(text); }
inline auto whole_number(int64_t least, int64_t most = INT64_MAX) {
  return std::bind_back(config::parse_whole_number, least, most);
}

/// Puts what `parse` makes of its value in `target`. If that is a vector, the flag can be repeated.
template <typename Target, typename Parse = decltype(&any_text)>
Flag flag(const char* name, const char* value_name, Target& target, const char* help, Parse parse = any_text) {
  constexpr bool kIsList = requires { target.emplace_back(); };
  return {name, value_name, help, kIsList ? Flag::Form::List : Flag::Form::Value,
          [&target, parse](std::string_view label, const std::string& text) {
            if constexpr (kIsList) {
              target.push_back(parse(label, text));
            } else {
              target = parse(label, text);
            }
          }};
}

Flag toggle(const char* name, bool& target, const char* help);
Flag required(const char* name, std::string& target, const char* help);
Flag program_flag(Strings& command, const char* help);

/// The items of a value that has commas between them.
Strings items_of(const std::string& list);
/// The name and the rest of NAME=VALUE. A name may hold an equals sign.
std::pair<std::string, std::string> named_value(std::string_view label, std::string_view text, std::string_view form);
Flag shape_flag(const char* name, std::map<std::string, Dims>& shapes, const char* help);
Flag dim_flag(const char* name, std::map<std::string, int64_t>& dims, const char* help);

template <typename Seconds>
Flag timeout_flag(Seconds& seconds) {
  return flag("--timeout", "SECONDS", seconds,
              "The longest that one of whereran's own steps, such as a load or a run, may take. Default: 600, or 4 "
              "hours to prebuild",
              std::bind_back(config::parse_duration, config::kLongestTimeout));
}
Flag sm_flag(std::vector<int>& sms);
Flag preload_flag(config::RuntimeOptions& options);
Flag threshold_flag(config::Allowances& allowances);
Flag config_flag(std::optional<std::string>& path);
Flag prebuilt_flag(config::SessionOptions& options);
Flag tolerance_flag(config::SessionOptions& options);
Flags runtime_flags(config::RuntimeOptions& options);
/// The session's settings and inputs, but for their shapes.
Flags session_flags(config::SessionOptions& options, config::Allowances& allowances);
/// All of a command that runs a model at one set of shapes: `own`, the runtime's, the session's, and then `last`.
std::vector<Flags> model_flags(const Flags& own, config::SessionOptions& options, config::Allowances& allowances,
                               const Flags& last);

/// How an Error's option is typed.
std::string flag_for_option(std::string_view option);

/// Throws InputError if no model was named.
void require_model(const std::string& model, std::string_view command);

}  // namespace whereran::cli
