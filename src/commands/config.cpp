#include "commands/config.hpp"

#include <filesystem>

#include "commands/arguments.hpp"
#include "model/data_set.hpp"
#include "util/error.hpp"
#include "util/names.hpp"

namespace whereran {
namespace {

constexpr size_t kMostModels = 64;

std::string lock_name(const std::string& config) { return std::filesystem::path(config).stem().string() + ".lock"; }

class Parser {
 public:
  explicit Parser(const std::string& path) : folder_(parent_folder(path)), usual_lock_(lock_name(path)) {}

  Config parse(const TomlTable& root, const std::optional<std::string>& timeout) {
    root.allow_only(
        {"runtime", "lock", "preload", "allow", "timeout", "provider_libraries", "custom_ops", "drift", "model"});
    Config config{.lock = located(root.text("lock").value_or(usual_lock_)),
                  .names_lock = root.text("lock").has_value()};
    SessionFlags& session = config.session;
    // An interpreter may be named for the PATH to find.
    if (const auto runtime = root.text("runtime"))
      session.runtimes = {runtime->starts_with("python") && !exists(located(*runtime)) && !runtime->contains('/')
                              ? *runtime
                              : located(*runtime)};
    session.preload = root.text("preload");
    at(root, "preload", [&] { parse_preload(session.preload.value_or("none")); });
    const ReportFlags allowed{.allow = root.texts("allow")};
    at(root, "allow", [&] { config.allow = parse_policy(allowed).allow; });
    if (has(root.keys(), "timeout")) session.timeout = root.as_flag("timeout");
    at(root, "timeout", [&] { parse_request(session); });
    if (timeout) session.timeout = timeout;
    for (const auto& [key, paths] :
         {std::pair{"provider_libraries", &session.provider_libraries}, {"custom_ops", &session.custom_ops}}) {
      for (const auto& path : root.texts(key)) paths->push_back(located(path));
      at(root, key, [&] { parse_request(session); });
    }
    if (const auto drift = root.table("drift")) {
      drift->allow_only({"runtime", "libraries", "driver", "gpu"});
      read_choice(*drift, "runtime", config.rules.runtime);
      read_choice(*drift, "libraries", config.rules.libraries);
      read_choice(*drift, "driver", config.rules.driver);
      read_choice(*drift, "gpu", config.rules.gpu);
    }
    const std::vector<TomlTable> models = root.tables("model");
    if (models.empty() || models.size() > kMostModels)
      root.refuse("model", fmt("give from 1 to {} models", kMostModels), "each is a [[model]] with a path");
    for (const TomlTable& model : models) {
      model.allow_only({"path", "providers", "shapes", "dims", "inputs", "seed", "steps", "session_config", "settings",
                        "prebuilt", "golden", "tolerance", "max_cpu_nodes", "p95_ms", "min_speedup_over_cpu",
                        "min_duty_cycle", "max_device_memory_mb"});
    }
    for (const TomlTable& model : models) config.models.push_back(read_model(model, session));
    return config;
  }

 private:
  [[nodiscard]] std::string located(const std::string& path) const {
    return path.starts_with('/') || folder_ == "." ? path : folder_ + "/" + path;
  }

  /// Gives an error that a flag's parser throws the key's line and name.
  static void at(const TomlTable& table, const std::string& key, const std::function<void()>& step) {
    try {
      step();
    } catch (const InputError& error) {
      const std::string_view message = error.what();
      table.refuse(
          key, fmt("{}: {}", key, message.starts_with("--") ? between(message, ": ", "").value_or(message) : message),
          error.help().starts_with("repeat --") ? fmt(R"(give a list, as in {} = ["a", "b"])", key) : error.help());
    }
  }

  template <NamedEnum E>
  static void read_choice(const TomlTable& table, const std::string& key, E& value) {
    const std::string text = lower(table.text(key).value_or(std::string(name_of(value))));
    const auto names = names_of(value);
    if (!from_name<E>(text)) table.refuse(key, fmt("{} must be one of {}", key, join({names.begin(), names.end()})));
    value = *from_name<E>(text);
  }

  static Strings pairs_in(const TomlTable& model, const std::string& key) {
    Strings pairs;
    if (const auto table = model.table(key)) {
      for (const auto& name : table->keys()) pairs.push_back(fmt("{}={}", name, table->as_flag(name)));
    }
    return pairs;
  }

  [[nodiscard]] Strings inputs_of(const TomlTable& model) const {
    Strings files;
    if (model.is_table("inputs")) {
      const TomlTable named = *model.table("inputs");
      for (const auto& name : named.keys()) files.push_back(fmt("{}={}", name, located(*named.text(name))));
    } else {
      for (const auto& path : model.texts("inputs")) files.push_back(located(path));
    }
    return files;
  }

  [[nodiscard]] ConfiguredModel read_model(const TomlTable& model, SessionFlags session) const {
    ConfiguredModel result{.path = model.text("path").value_or("")};
    if (result.path.empty()) model.refuse("path", "this model has no path");
    session.model = located(result.path);
    for (const auto& [key, values] : {std::pair{"providers", &session.providers},
                                      {"shapes", &session.shapes},
                                      {"dims", &session.dims},
                                      {"session_config", &session.session_config},
                                      {"settings", &session.settings}}) {
      *values = values == &session.providers ? model.texts(key) : pairs_in(model, key);
      at(model, key, [&] { parse_request(session); });
    }
    session.inputs = inputs_of(model);
    session.seed = model.whole_number("seed").transform([](int64_t seed) { return std::to_string(seed); });
    session.prebuilt = model.text("prebuilt").transform([&](const auto& path) { return located(path); });
    if (model.number("tolerance", 0, 1e6)) session.tolerance = model.as_flag("tolerance");
    CheckRequest request;
    at(model, "prebuilt", [&] { request = parse_request(session); });
    request.is_for_gate = true;
    request.runs = 2;
    const CompareRequest comparison{
        .golden = model.text("golden").transform([&](const auto& path) { return located(path); }).value_or("")};
    use_golden_inputs(comparison.golden, request);
    request.inputs.converts_floats = !comparison.golden.empty();
    const auto steps = model.number("steps", 1, 10'000).transform([](double count) { return static_cast<int>(count); });
    at(model, "path", [&] { result.target = read_target(request, {request.inputs}, steps); });
    for (Target::Part& part : result.target.parts) {
      if (comparison.golden.empty()) continue;
      part.request.compare = comparison;
      if (result.target.pipeline) part.request.compare->golden += "/" + part.entrant.name;
      at(model, "golden", [&] { read_golden(part.request.compare->golden); });
    }
    result.budget = {model.whole_number("max_cpu_nodes"), model.number("p95_ms", 1e-6, 1e9),
                     model.number("min_speedup_over_cpu", 0, 1e9), model.number("min_duty_cycle", 0, 1),
                     model.number("max_device_memory_mb", 0, 1e9)};
    session.inputs = request.inputs.files;
    std::tie(result.session, result.steps) = std::tie(session, steps);
    return result;
  }

  std::string folder_;
  std::string usual_lock_;
};

/// A path that was typed from the working folder, from the config's. One that leads far away stays as it is.
std::string from_config(const std::string& config, const std::string& path) {
  const auto whole = [](const std::string& typed) {
    return std::filesystem::path(absolute_path(typed)).lexically_normal();
  };
  const std::string relative = whole(path).lexically_relative(whole(parent_folder(config)));
  return path.starts_with('/') && relative.starts_with("..") ? path : relative;
}

Options quoted_pairs(const Strings& texts) {
  Options pairs;
  for (const auto& text : texts)
    pairs[std::string(trim(text.substr(0, text.find('='))))] = toml_text(trim(between(text, "=", "").value_or("")));
  return pairs;
}

std::string model_text(const std::string& config, const std::string& model, const SessionFlags& session,
                       const ReportFlags& flags, const Strings& providers) {
  std::string text = fmt("\n[[model]]\npath = {}\nproviders = {}  # in order\n", toml_text(from_config(config, model)),
                         toml_list(providers));
  for (const auto& [key, values] : {std::pair{"shapes", &session.shapes},
                                    {"dims", &session.dims},
                                    {"session_config", &session.session_config},
                                    {"settings", &session.settings}}) {
    if (!values->empty()) text += fmt("{} = {}\n", key, toml_inline(quoted_pairs(*values)));
  }
  Strings files;
  Options named;
  for (const auto& input : session.inputs) {
    if (input.contains('=') && !exists(input)) {
      named[input.substr(0, input.find('='))] = toml_text(from_config(config, input.substr(input.find('=') + 1)));
    } else {
      files.push_back(from_config(config, input));
    }
  }
  if (!files.empty() && !named.empty())
    throw InputError("--inputs: a config takes files with names or without, and not both");
  if (!session.inputs.empty()) text += fmt("inputs = {}\n", named.empty() ? toml_list(files) : toml_inline(named));
  if (session.prebuilt) text += fmt("prebuilt = {}\n", toml_text(from_config(config, *session.prebuilt)));
  if (session.seed) text += fmt("seed = {}\n", parse_whole_number("--seed", *session.seed, 0));
  if (session.tolerance) text += fmt("tolerance = {}\n", *parse_request(session).tolerance);
  text += fmt("max_cpu_nodes = {}  # nodes of real work that may be on the CPU\n", parse_policy(flags).max_cpu_nodes);
  if (session.shapes.empty() && session.dims.empty() && session.inputs.empty())
    text += "# shapes = { x = \"8x3x224x224\" }  # the sizes that you serve\n";
  return text +
         "# golden = \"sample\"  # inputs and outputs, from `whereran compare --save sample`\n"
         "# p95_ms = 40  # leave room: `whereran bench` gives today's\n"
         "# min_speedup_over_cpu = 2\n"
         "# min_duty_cycle = 0.5\n"
         "# max_device_memory_mb = 4000\n";
}

}  // namespace

Config parse_config(const TomlTable& root, const std::string& path, const std::optional<std::string>& timeout) {
  return Parser(path).parse(root, timeout);
}

std::optional<int> take_from_config(SessionFlags& session, ReportFlags& flags) {
  if (!session.config) return std::nullopt;
  const std::string& path = *session.config;
  const Config config = parse_config(TomlTable::read(path), path, session.timeout);
  Strings paths;
  std::vector<const ConfiguredModel*> found;
  for (const ConfiguredModel& model : config.models) {
    paths.push_back(model.session.model);
    if (session.model.empty() || real_path(session.model) == real_path(model.session.model)) found.push_back(&model);
  }
  const auto is_built_elsewhere = [&](const ConfiguredModel* model) {
    return real_path(model->session.prebuilt.value_or("")) != real_path(*session.prebuilt);
  };
  if (found.size() > 1 && session.prebuilt && !std::ranges::all_of(found, is_built_elsewhere))
    std::erase_if(found, is_built_elsewhere);
  if (found.size() > 1 && !session.model.empty())
    throw InputError(fmt("{} has {} sections for {}", path, found.size(), session.model), "keep one");
  if (found.size() != 1)
    throw InputError(
        found.empty() ? fmt("{} has no model {}", path, session.model) : fmt("{} has several models", path),
        "give one of " + join_some(paths, 8));
  const SessionFlags& own = found[0]->session;
  session.model = own.model;
  // The three together say what the inputs are.
  if (session.shapes.empty() && session.dims.empty() && session.inputs.empty())
    std::tie(session.shapes, session.dims, session.inputs) = std::tie(own.shapes, own.dims, own.inputs);
  for (const auto list : {&SessionFlags::runtimes, &SessionFlags::providers, &SessionFlags::provider_libraries,
                          &SessionFlags::custom_ops}) {
    if ((session.*list).empty()) session.*list = own.*list;
  }
  for (const auto list : {&SessionFlags::session_config, &SessionFlags::settings}) {
    const Options given = quoted_pairs(session.*list);
    for (const auto& pair : own.*list) {
      if (!given.contains(pair.substr(0, pair.find('=')))) (session.*list).push_back(pair);
    }
  }
  for (const auto value : {&SessionFlags::preload, &SessionFlags::seed, &SessionFlags::timeout,
                           &SessionFlags::tolerance, &SessionFlags::prebuilt}) {
    if (!(session.*value)) session.*value = own.*value;
  }
  if (session.predict) session.preload = session.prebuilt = session.tolerance = std::nullopt;
  for (const Code code : config.allow) flags.allow.emplace_back(name_of(code));
  if (const auto most = found[0]->budget.max_cpu_nodes; most && !flags.max_cpu_nodes)
    flags.max_cpu_nodes = std::to_string(*most);
  return found[0]->steps;
}

std::string config_text(const std::string& path, const Strings& models, const SessionFlags& session,
                        const ReportFlags& flags, const std::vector<Strings>& providers) {
  Strings allowed;
  for (const Code code : parse_policy(flags).allow) allowed.emplace_back(name_of(code));
  std::string text =
      "# What `whereran gate` requires. Paths start from this file's folder. After a change, run `whereran lock`.\n";
  if (session.runtimes.empty())
    text += "# runtime = \".venv\"  # without it, the runtime is found as for `whereran check`\n";
  for (const auto& runtime : session.runtimes)
    text += fmt("runtime = {}\n", toml_text(exists(runtime) ? from_config(path, runtime) : runtime));
  text +=
      fmt("lock = {}\npreload = {}  # what the application does first: none, ort or torch\nallow = {}  "
          "# finding codes\n",
          toml_text(lock_name(path)), toml_text(name_of(parse_preload(session.preload.value_or("none")))),
          toml_list(allowed));
  if (session.timeout) text += fmt("timeout = {}  # seconds\n", parse_request(session).timeout_seconds);
  for (const auto& [key, paths] :
       {std::pair{"provider_libraries", session.provider_libraries}, {"custom_ops", session.custom_ops}}) {
    Strings located;
    for (const auto& library : paths) located.push_back(from_config(path, library));
    if (!located.empty()) text += fmt("{} = {}\n", key, toml_list(located));
  }
  text +=
      "\n# How much must stay as the lock has it.\n[drift]\n"
      "runtime = \"exact\"  # exact, minor, major or any\nlibraries = \"exact\"\ndriver = \"major\"\n"
      "gpu = \"architecture\"  # name, architecture or any\n";
  for (size_t i = 0; i < models.size(); ++i)
    text += model_text(path, models[i], session, flags, providers.empty() ? session.providers : providers[i]);
  return text;
}

}  // namespace whereran
