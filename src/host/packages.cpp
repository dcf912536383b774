#include "host/packages.hpp"

#include "util/error.hpp"
#include "util/file.hpp"
#include "util/names.hpp"
#include "util/process.hpp"

namespace whereran {
namespace {

bool is_gpu_library(const std::string& name) {
  const auto starts = [&](const char* prefix) { return name.starts_with(prefix); };
  return name.contains(".so") && !is_driver_library(name) && !name.starts_with("libcurl") &&
         !name.starts_with("libcups") &&
         std::ranges::any_of(
             std::array{"libcu", "libnv", "libnccl", "libamd", "libhip", "libhsa", "libroc", "libMIOpen"}, starts);
}

}  // namespace

Packages describe_packages(const FileFacts& files, const std::string& runtime) {
  Packages packages;
  const std::string prefix = runtime.substr(0, runtime.rfind("/lib/"));
  if (files.real(prefix + "/conda-meta")) packages.conda_prefix = prefix;
  const size_t end = runtime.rfind("/onnxruntime/capi/");
  if (end == std::string::npos) return packages;

  const std::string folder = runtime.substr(0, end);
  for (const char* pattern : {"onnxruntime*.dist-info", "ort_nightly*.dist-info"}) {
    for (const auto& info : files.find(folder, pattern)) {
      // Extensions, GenAI and plugins have such names too, and folders of their own.
      if (!("\n" + files.text(info + "/RECORD")).contains("\nonnxruntime/capi/")) continue;
      const std::string name = base_name(info);
      packages.runtimes.push_back({.name = replace_all(name.substr(0, name.find('-')), "_", "-"),
                                   .version = std::string(between(name, "-", ".dist-info").value_or("")),
                                   .installer = std::string(trim(files.text(info + "/INSTALLER")))});
    }
  }
  packages.has_preload_dlls = files.text(folder + "/onnxruntime/__init__.py").contains("def preload_dlls(");
  for (const auto& line : split(files.text(folder + "/torch/version.py"), '\n')) {
    if (line.starts_with("cuda")) packages.torch_cuda = between(replace_all(line, "\"", "'"), "'", "'").value_or("");
  }
  packages.uses_uv = files.text(prefix + "/pyvenv.cfg").contains("\nuv = ") && !files.real(folder + "/pip");
  return packages;
}

Strings preloaded_libraries(const RuntimeLocation& runtime, Preload preload, double timeout_seconds) {
  if (preload == Preload::None) return {};
  const std::string_view action =
      preload == Preload::Torch ? "import torch" : "import onnxruntime; onnxruntime.preload_dlls()";
  if (runtime.interpreter.empty()) {
    throw InputError(
        fmt("--preload {} is something that Python does, and this runtime has no interpreter", name_of(preload)),
        "give --runtime the application's venv, conda prefix or interpreter");
  }
  const std::string script =
      fmt("import os, sys\n"
          "if sys.path and sys.path[0] == '': del sys.path[0]\n"
          "{}\n"
          "with open(3, 'wb') as out, open('/proc/self/maps', 'rb') as maps: out.write(maps.read())\n"
          "os._exit(0)",
          action);
  Strings libraries;
  const ChildResult result = run_child({.command = {runtime.interpreter, "-B", "-c", script},
                                        .variables = {{"ORT_DISABLE_TELEMETRY", "1"}},
                                        .silence_seconds = timeout_seconds,
                                        .on_message = [&](std::string_view line) {
                                          const std::string path(line.substr(std::min(line.find('/'), line.size())));
                                          if (is_gpu_library(base_name(path))) add_unique(libraries, path);
                                        }});
  if (result.end != ChildResult::End::Exited || result.number != 0) {
    const Strings lines = split(trim(result.output), '\n');
    throw InputError(fmt("--preload {}: `{}` fails in {}{}", name_of(preload), action, runtime.interpreter,
                         lines.empty() ? "" : ": " + lines.back()),
                     preload == Preload::Ort ? "preload_dlls came with ONNX Runtime 1.21" : "");
  }
  // The kernel maps each library below the one before.
  std::ranges::reverse(libraries);
  return libraries;
}

}  // namespace whereran
