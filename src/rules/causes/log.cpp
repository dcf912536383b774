#include "catalog/ort_messages.hpp"
#include "rules/session/findings.hpp"
#include "util/units.hpp"

namespace whereran::rules::inline causes {
namespace {

constexpr size_t kMostQuotes = 4;

struct Suspect {
  Fault fault;
  Code code;
  /// How to tell that it is this one, and what to do then.
  std::string_view sign;
};

// A message's causes, likeliest first.
constexpr std::array kSuspects{
    Suspect{Fault::DriverInsufficient, Code::DriverTooOld,
            "if `nvidia-smi` works there, and shows a CUDA Version below the build's: upgrade the driver"},
    Suspect{Fault::DriverInsufficient, Code::ContainerNoGpu,
            "if it is a container in which `nvidia-smi` is not found: start it with `--gpus all`, or give the pod "
            "`runtimeClassName: nvidia`"},
    Suspect{Fault::DriverInsufficient, Code::DriverMissing,
            "if `nvidia-smi` is not found on the host either: install NVIDIA's driver"},
    Suspect{Fault::DriverMissing, Code::DriverMissing,
            "if `nvidia-smi` is not found on the host: install NVIDIA's driver"},
    Suspect{Fault::DriverMissing, Code::ContainerNoGpu,
            "if it is a container in which `nvidia-smi` is not found: start it with `--gpus all`"},
    Suspect{Fault::DriverMissing, Code::ContainerCapabilities,
            "if `nvidia-smi` works in the container: add compute to NVIDIA_DRIVER_CAPABILITIES"},
    Suspect{Fault::NoCudaDevice, Code::DevicesHidden, "if CUDA_VISIBLE_DEVICES is empty, -1 or too high: unset it"},
    Suspect{Fault::NoCudaDevice, Code::ContainerNoGpu,
            "if it is a container with no /dev/nvidia0: start it with `--gpus all`"},
    Suspect{Fault::NoCudaDevice, Code::ContainerLostGpu,
            "if the same container worked earlier: recreate the container"},
    Suspect{Fault::NoCudaDevice, Code::DriverMissing, "if `nvidia-smi` fails on the host: load or install the driver"},
    Suspect{Fault::NoAmdDevice, Code::DevicePermission,
            "if /dev/kfd is there, and `id` does not list its group: join that group, or use `--group-add` with its "
            "number"},
    Suspect{Fault::NoAmdDevice, Code::ContainerNoGpu,
            "if /dev/kfd is not there: start the container with `--device /dev/kfd --device /dev/dri`"},
    Suspect{Fault::NvmlUnknown, Code::ContainerLostGpu,
            "if it worked earlier, the host ran `systemctl daemon-reload`: recreate the container, and use CDI to "
            "prevent it"},
    Suspect{Fault::NvmlUnknown, Code::ContainerNoGpu,
            "if it never worked: set `no-cgroups = false` in /etc/nvidia-container-runtime/config.toml on the host"},
    Suspect{Fault::CudaUnknown, Code::ProviderLoadFailed,
            "if the machine was suspended: `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`"},
    Suspect{Fault::CudaUnknown, Code::DriverMissing, "if /dev/nvidia-uvm is not there: `sudo nvidia-modprobe -u -c 0`"},
    Suspect{Fault::CudaNotInitialised, Code::ForkedAfterInit,
            "if workers are forked, as by gunicorn's --preload or multiprocessing: create the session after the fork"},
    Suspect{Fault::CudaNotInitialised, Code::ProviderLoadFailed,
            "if one process alone fails too: look for NVRM in the host's `dmesg`"},
};

std::optional<Finding> ranked_causes(Fault fault, const LogEvidence& log) {
  std::vector<Suspect> suspects;
  std::ranges::copy_if(kSuspects, std::back_inserter(suspects), [&](const Suspect& row) { return row.fault == fault; });
  if (suspects.empty()) return std::nullopt;
  if (log.from_container && (fault == Fault::DriverInsufficient || fault == Fault::DriverMissing))
    std::swap(suspects[0], suspects[1]);
  Finding finding{.code = suspects[0].code,
                  .message = fmt("the GPU could not be reached. The message fits {} causes, and {} is the likeliest",
                                 suspects.size(), suspects[0].code),
                  .help = "to find the cause, run `whereran doctor` where the application runs"};
  for (const Suspect& suspect : suspects)
    finding.evidence.push_back({fmt("{}", suspect.code), std::string(suspect.sign)});
  return finding;
}

/// "cublasLt64_13.dll" and "nvinfer_10.dll" as Linux names them.
std::string as_soname(const std::string& file) {
  if (!file.ends_with(".dll")) return file;
  const std::string name = file.substr(0, file.size() - 4);
  const size_t end = name.contains("64_") ? name.find("64_") : name.rfind('_');
  const std::string version = name.substr(name.find('_', end) + 1, 2);
  return fmt("lib{}.so.{}", name.substr(0, end), version.substr(0, version.find('_')));
}

/// From ORT's own "Require cuDNN 9.* and CUDA 12.*", or else from the names of what is missing. 0 if nothing tells.
int cuda_major_in(const LogEvidence& log) {
  for (const LogMatch& match : log.matches) {
    const std::string soname = as_soname(missing_library(match.text).value_or(""));
    const bool tells = contains_any(soname, {"libcudart", "libcublas", "libnvrtc"});
    const Version version =
        parse_version(tells ? library_suffix(soname) : between(match.text, " and CUDA ", "").value_or(""));
    if (!version.empty()) return static_cast<int>(version[0]);
  }
  return 0;
}

/// What a message lacks, where it names no file.
std::string_view unnamed_library(const std::string& message) {
  if (message.contains("cuDNN is unavailable")) return "cuDNN 9";
  if (message.contains("SUBLIBRARY_LOADING_FAILED")) return "a part of cuDNN";
  if (message.contains("Cannot load symbol cublas")) return "the cuBLAS that cuDNN is built for";
  if (message.contains("Please install TensorRT")) return "TensorRT";
  return message.contains("DLL load failed") ? "a DLL that ONNX Runtime needs, often Visual C++'s runtime," : "";
}

Finding missing_libraries(const LogEvidence& log) {
  Strings names;
  Strings wheels;
  bool is_windows = false;
  const int cuda = cuda_major_in(log);
  for (const LogMatch& match : log.matches) {
    if (classify_message(match.text) != Fault::LibraryMissing) continue;
    is_windows |= contains_any(match.text, {".dll", "LoadLibrary", "DLL"});
    const std::string name = missing_library(match.text).value_or(std::string(unnamed_library(match.text)));
    if (!name.empty()) add_unique(names, name);
    const std::string soname = as_soname(name);
    const bool is_cudnn_9 =
        name.contains("cuDNN") || (soname.starts_with("libcudnn") && library_suffix(soname).starts_with('9'));
    // The loader names only the first, and these extras bring them all.
    if (is_cudnn_9 || (cuda >= 12 && soname.starts_with("libcu") && !soname.starts_with("libcudnn"))) {
      add_unique(wheels, std::string("\"onnxruntime-gpu[cuda,cudnn]\""));
    } else if (const auto wheel = pip_requirement(soname, cuda)) {
      add_unique(wheels, "\"" + *wheel + "\"");
    }
  }
  Finding finding{.code = Code::LibraryMissing,
                  .message = names.empty()
                                 ? "a library that the provider needs was not found, and Windows does not say which"
                                 : fmt("{} {} not found. The loader stops at the first, so more may be missing",
                                       join_some(names, kMostQuotes), names.size() > 1 ? "were" : "was")};
  finding.help = fmt("install {}, and put {} on {}",
                     names.empty() ? "the CUDA, cuDNN and Visual C++ runtime that the build needs" : "exactly that",
                     names.empty() ? "their folders" : "its folder", is_windows ? "PATH" : "LD_LIBRARY_PATH");
  if (has(names, "libcuda.so"))
    finding.help =
        "cuDNN 8 asks for the driver by that name. In WSL, add /usr/lib/wsl/lib to LD_LIBRARY_PATH; elsewhere, link "
        "libcuda.so to libcuda.so.1";
  if (!wheels.empty()) {
    finding.help += fmt(". In Python: `python -m pip install {}`{}", join(wheels, " "),
                        wheels[0].contains('[') ? ", and call onnxruntime.preload_dlls() first" : "");
  }
  if (!is_windows) finding.help += ". `whereran doctor` on that machine lists all that are missing";
  return finding;
}

Finding not_built(const std::string& message) {
  const std::string id =
      provider_id(between(message, "Specified provider '", "'").value_or(message.substr(0, message.find(' '))));
  const Provider* provider = find_provider(id);
  const std::string package(descriptor_of(id).package);
  Finding finding{.code = Code::ProviderNotBuilt,
                  .message = fmt("the application asked for {}, which its build of ONNX Runtime does not have",
                                 provider != nullptr ? id : "a provider"),
                  .help = "install a build that has it"};
  if (!package.empty() && !package.contains("-ep-")) {
    finding.help =
        fmt("in Python: `python -m pip uninstall -y onnxruntime {0}`, then `python -m pip install {0}`. Remove both, "
            "because one overwrites the other",
            package);
  }
  // Programs for several platforms list a provider for each.
  for (const auto& name : split(between(message, "Available providers: '", "'").value_or(""), ',')) {
    if (find_provider(name) == nullptr || runs_on_cpu(provider_id(name))) continue;
    finding.severity = Severity::Warning;
    finding.help =
        fmt("nothing, if it also asked for {}, which the build has. Otherwise, {}", provider_id(name), finding.help);
    break;
  }
  return finding;
}

Finding declined_nodes(const LogEvidence& log) {
  Strings ops;
  for (const LogMatch& match : log.matches) {
    if (const auto op = between(match.text, "Op type: ", " ")) add_unique(ops, std::string(*op));
  }
  return {
      .code = Code::CpuNodes,
      .severity = Severity::Warning,
      .message = fmt("the provider declined nodes of {}", join_some(ops, kMostQuotes)),
      .help = "a log cannot tell real work from harmless shape work, or give the reason: `whereran check MODEL` does"};
}

std::optional<Finding> finding_for(const LogMatch& match, const LogEvidence& log) {
  const Fault fault = classify_message(match.text);
  const auto finding = [](Code code, Severity severity, const char* message, const char* help) {
    return Finding{.code = code, .severity = severity, .message = message, .help = help};
  };
  switch (fault) {
    case Fault::LibraryMissing: return missing_libraries(log);
    case Fault::NodeDeclined: return declined_nodes(log);
    case Fault::NotBuilt: return not_built(match.text);
    case Fault::UnknownError:
      return finding(Code::UnknownError, Severity::Warning, "ONNX Runtime logged an error that whereran does not know",
                     "if it is about a provider, run `whereran doctor` where the application runs");
    case Fault::NotRequested:
      return finding(Code::ProviderNotRequested, Severity::Error,
                     "the application made a session and named no provider",
                     "pass `providers=[\"CUDAExecutionProvider\"]` to InferenceSession");
    case Fault::CreationFailed:
    case Fault::BadOption:
      return finding(
          Code::ProviderLoadFailed, Severity::Error, "a provider could not be created",
          fault == Fault::BadOption
              ? "correct the option that ORT names"
              : "the cause is on ORT's stderr, just before this. `whereran doctor` on that machine finds it too");
    case Fault::Switched:
      return finding(Code::ProviderSwitched, Severity::Error,
                     "after an error, Python made the session again without the provider",
                     "fix the error that is printed just before it. Pass `enable_fallback=0` to InferenceSession to "
                     "make it an exception");
    case Fault::NoKernel:
      return finding(Code::ModelNotLoaded, Severity::Error,
                     "no provider that loaded has a kernel for one of the model's nodes",
                     "load the provider that the model was made for, or use another export");
    case Fault::AllOnCpu:
      return finding(Code::CpuOnly, Severity::Warning, "a session had every node on the CPU",
                     "if it asked for a GPU provider, `whereran check MODEL` says why");
    case Fault::SlowConvolution:
      return finding(Code::ConvSlowPath, Severity::Warning,
                     "cuDNN ran a convolution with its fallback plan, which can be far slower",
                     "time the model with each value of the CUDA option cudnn_conv_algo_search: which is fastest "
                     "depends on the model and the GPU");
    case Fault::AffinityRefused:
      return finding(Code::CpuQuota, Severity::Warning,
                     "ORT sized its threads from the host's cores, and may not use them all",
                     "set `session_options.intra_op_num_threads` to the cores that the container or job has");
    default: break;
  }
  const auto ranked = match.text.contains("vkCreateInstance") ? std::nullopt : ranked_causes(fault, log);
  return ranked ? ranked : finding_for_message(match.text);
}

bool is_effect(const Finding& finding) {
  return is_one_of(finding.code, {Code::ProviderSwitched, Code::CpuOnly}) ||
         finding.message == "a provider could not be created";
}

}  // namespace

Findings log_findings(const LogEvidence& log) {
  Findings findings;
  std::vector<size_t> quotes;
  for (const LogMatch& match : log.matches) {
    std::optional<Finding> finding = finding_for(match, log);
    if (!finding) continue;
    const auto is_same = [&](const Finding& other) {
      return other.code == finding->code && other.message == finding->message;
    };
    const auto at = static_cast<size_t>(std::ranges::find_if(findings, is_same) - findings.begin());
    if (at == findings.size()) {
      const auto is_cause = [](const Finding& other) { return other.severity == Severity::Error && !is_effect(other); };
      const auto cause = std::ranges::find_if(findings.rbegin(), findings.rend(), is_cause);
      if (is_effect(*finding) && cause != findings.rend()) finding->caused_by = cause->code;
      findings.push_back(*finding);
      quotes.push_back(0);
    }
    if (quotes[at] == kMostQuotes) continue;
    const std::string text = match.count > 1 ? fmt("{} ({} times)", match.text, count_text(match.count)) : match.text;
    findings[at].evidence.insert(findings[at].evidence.begin() + static_cast<ptrdiff_t>(quotes[at]++),
                                 {"line " + count_text(match.line), text});
  }
  // Beside a known fault, such lines are its wrapping.
  if (std::ranges::contains(findings, Severity::Error, &Finding::severity)) {
    std::erase_if(findings, [](const Finding& finding) { return finding.code == Code::UnknownError; });
  }
  return findings;
}

}  // namespace whereran::rules::inline causes
