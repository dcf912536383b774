#include <cmath>

#include "config/config.hpp"
#include "os/file.hpp"
#include "util/error.hpp"

namespace whereran::config {
namespace {

constexpr int64_t kFormat = 1;
constexpr size_t kValuesInALine = 8;
constexpr const char* kMakeAgain = "`whereran lock` writes it anew";

constexpr std::array<std::pair<const char*, std::string Pin::*>, 8> kTexts{
    {{"path", &Pin::path},
     {"sha256", &Pin::sha256},
     {"onnxruntime", &Pin::runtime},
     {"placement", &Pin::placement},
     {"hardware", &Pin::hardware},
     {"gpu", &Pin::gpu},
     {"gpu_architecture", &Pin::gpu_architecture},
     {"driver", &Pin::driver}}};

std::string sample_text(const OutputSample& sample) {
  // Integers are kept whole. Five figures are finer than any tolerance, and steadier in a diff than all of them.
  const auto number = [&](double value) {
    return sample.tolerance == 0 ? fmt("{:#.17g}", value) : fmt("{:.4e}", value);
  };
  std::string text =
      fmt("\n[[model.output]]\nname = {}\nshape = {}\n", toml_text(sample.name), toml_sizes(sample.dims));
  if (sample.values.empty()) return text;
  text += fmt("tolerance = {}\nroot_mean_square = {:.4e}\nnot_finite = {}\nvalues = [", sample.tolerance,
              sample.root_mean_square, sample.not_finite);
  for (size_t i = 0; i < sample.values.size(); ++i) {
    const double value = sample.values[i];
    const bool is_whole = sample.tolerance == 0 && std::abs(value) < 1e15 && value == std::floor(value);
    text += fmt("{}{},", i % kValuesInALine == 0 ? "\n  " : " ", is_whole ? fmt("{:.0f}", value) : number(value));
  }
  return text + "\n]\n";
}

OutputSample read_sample(const TomlTable& table) {
  table.allow_only({"name", "shape", "tolerance", "root_mean_square", "not_finite", "values"});
  OutputSample sample{.name = table.text("name").value_or(""),
                      .tolerance = table.number("tolerance", 0, 1e6).value_or(0),
                      .root_mean_square = table.number("root_mean_square", 0, 1e300).value_or(0),
                      .not_finite = static_cast<uint64_t>(table.whole_number("not_finite").value_or(0))};
  if (has(table.keys(), "tolerance") || has(table.keys(), "values")) sample.values = table.numbers("values");
  sample.dims = table.sizes("shape");
  return sample;
}

Pin read_pin(const TomlTable& table) {
  Strings keys{"providers", "cpu_nodes", "inputs", "libraries", "output"};
  Pin pin{.providers = table.texts("providers"), .inputs = table.texts("inputs")};
  for (const auto& [key, field] : kTexts) pin.*field = table.text(keys.emplace_back(key)).value_or("");
  table.allow_only(keys);
  pin.sha256 = lower(pin.sha256);
  if (pin.path.empty() || pin.sha256.empty()) table.refuse("path", "this model has no path or no sha256", kMakeAgain);
  if (const auto nodes = table.table("cpu_nodes")) {
    for (const auto& op : nodes->keys()) pin.cpu_nodes[op] = *nodes->whole_number(op);
  }
  pin.libraries = table.named_texts("libraries");
  for (const TomlTable& output : table.tables("output")) pin.outputs.push_back(read_sample(output));
  return pin;
}

}  // namespace

std::string lock_text(const std::vector<Pin>& pins) {
  std::string text =
      fmt("# Written by `whereran lock`. `whereran gate` refuses a set-up that has drifted from it.\nformat = {}\n",
          kFormat);
  for (const Pin& pin : pins) {
    text += "\n[[model]]\n";
    for (const auto& [key, field] : kTexts) {
      if (!(pin.*field).empty()) text += fmt("{} = {}\n", key, toml_text(pin.*field));
    }
    Options nodes;
    for (const auto& [op, count] : pin.cpu_nodes) nodes[op] = std::to_string(count);
    text += fmt("providers = {}\ncpu_nodes = {}\ninputs = {}\n", toml_list(pin.providers), toml_inline(nodes),
                toml_list(pin.inputs));
    if (!pin.libraries.empty()) text += toml_section("model.libraries", pin.libraries);
    for (const OutputSample& sample : pin.outputs) text += sample_text(sample);
  }
  // So that a lock that was cut short is not taken for a smaller one.
  return text + fmt("\n[end]\nmodels = {}\n", pins.size());
}

std::vector<Pin> read_lock(const std::string& path) {
  if (!os::exists(path)) throw InputError(fmt("the lock {} does not exist", path), "`whereran lock` writes it");
  const TomlTable root = TomlTable::read(path, kMakeAgain);
  root.require_format(kFormat, "lock", kMakeAgain);
  root.allow_only({"format", "model", "end"});
  std::vector<Pin> pins;
  for (const TomlTable& model : root.tables("model")) pins.push_back(read_pin(model));
  const auto end = root.table("end");
  if (!end || end->whole_number("models") != std::ssize(pins))
    throw InputError(fmt("the lock {} is not whole", path), kMakeAgain);
  return pins;
}

}  // namespace whereran::config
