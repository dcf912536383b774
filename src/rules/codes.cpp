#include "rules/codes.hpp"

#include "util/error.hpp"

namespace whereran {
namespace {

constexpr std::array kCodes{
    Code{"no-accelerator", "No provider was asked for, and this build of ONNX Runtime ships no GPU provider.",
         "Install a build for your GPU, or point --runtime at one. If the CPU is what you want, say --provider cpu."},
    Code{"provider-not-built",
         "The provider is not part of this build of ONNX Runtime, or its library was not installed with it. ORT's list "
         "of available providers is fixed when it is compiled, so it can name a provider whose library is absent.",
         "Install the build that has the provider. Python's builds share one folder, so remove the old one first."},
    Code{"provider-load-failed",
         "The provider is in the build, and failed as it loaded or as it was given the model. An application that "
         "ignores that error carries on with the next provider, and in the end with the CPU.",
         "The finding quotes what ORT and the loader said. Start from its first line."},
    Code{"provider-order",
         "The CPU is listed before an accelerator. ORT gives each node to the first provider that can run it, and the "
         "CPU can run nearly all.",
         "List the CPU last, or leave it out: ORT adds it by itself."},
    Code{"option-ignored",
         "A provider ignores a setting in silence: a key that it does not know, or a variable that options override.",
         "Correct the key, whose letter case matters, or give the variable as an option."},
    Code{"cpu-nodes",
         "Real work is on the CPU, and the rest on an accelerator. Each crossing copies data and makes the device "
         "wait. Small steps that only prepare shapes, indices and masks do not count. Up to --max-cpu-nodes, this is "
         "only a note.",
         "Each operator has a reason. For opset, dtype and attribute, the finding names a change with which the "
         "provider took the node. For no-kernel, replace the operator, or try a newer runtime or another provider. "
         "Nodes marked downstream follow once the others move. If the cost is small, set --max-cpu-nodes."},
    Code{"cpu-only", "An accelerator was asked for, and every node is on the CPU. ORT prints no warning for this.",
         "If a provider failed, fix the finding above this one. If it loaded and took nothing, see cpu-nodes."},
    Code{"software-adapter",
         "The provider took nodes, and its device is really the CPU: llvmpipe, SwiftShader, OpenVINO's CPU device, "
         "XNNPACK or oneDNN.",
         "Install the GPU's driver, pass the device into the container, or choose the GPU in the provider's options. "
         "On a test machine with no GPU, use --allow software-adapter."},
    Code{"hardware-unproven",
         "The provider took nodes, and nothing proves that a real device ran them. An open device file or a busy GPU "
         "is no proof.",
         "The finding says which proof is missing. If you have other proof, use --allow hardware-unproven.",
         Status::Undecided},
    Code{"placement-unknown",
         "ORT did not say where the nodes went, or its log, graph and profile disagree. Minimal builds log nothing.",
         "Check with a full build of the same version.", Status::Undecided},
    Code{"graph-capture-refused",
         "Graph capture was switched on, and ORT refused it: the model has If, Loop or Scan, or work on the CPU.",
         "Check without the option, and move every node that it reports onto the provider."},
    Code{"output-mismatch",
         "On the same inputs, the provider's outputs differ from the CPU's by more than rounding explains. It is a "
         "warning if the inputs were generated and the model ranks or selects, because near-ties then flip.",
         "Start at the first wrong node. An infinity in float16 is an overflow: keep that part in float32. Check with "
         "real inputs too, because generated ones can lie outside what the model was trained on."},
    Code{"outputs-unchecked",
         "The outputs were not compared, because the CPU has no kernel for part of the model, or the model is random.",
         "Check the outputs against a model that the CPU can run, such as the export before it was optimised."},
    Code{"inputs-needed",
         "The model did not run on the inputs that whereran generated. The placement holds, but there is no timing, "
         "no check of the outputs and no proof of the hardware.",
         "Give the inputs that the finding names with --inputs, or correct their sizes with --shape or --dim.",
         Status::Undecided},
    Code{"inputs-rejected",
         "The CPU refuses the inputs that were given. A GPU provider may run on them all the same, and give nonsense.",
         "Correct the inputs. ORT's message names the node that refused them.", Status::BadInput},
    Code{"run-failed",
         "The run fails on the provider. Python may answer such an error by moving the session to the CPU for good.",
         "ORT's message names the node. Try a newer runtime, or change that node."},
    Code{"runtime-crashed", "The worker process that held ONNX Runtime died. What it had found by then is reported.",
         "An application would crash at the same step. While a provider loads, suspect its driver and libraries; "
         "during a run, suspect a kernel or a custom operator."},
    Code{"runtime-hung", "One step took longer than --timeout, so the worker process was ended.",
         "A provider that compiles, such as TensorRT, can take many minutes on a large model: raise --timeout."},
    Code{"interrupted", "The check was stopped by a signal. What it had found by then is reported.", "Run it again.",
         Status::Undecided},
    Code{"analysis-incomplete", "The verdict holds, but some detail behind it could not be found out.",
         "Nothing needs fixing. The finding says what is missing."},
    Code{"model-too-new", "The model's IR version or opset is newer than this runtime supports.",
         "Upgrade ONNX Runtime, or export the model at the version that the message names."},
    Code{"model-not-loaded",
         "No session could be made: no provider that loaded has a kernel for one of the nodes, or the session's "
         "settings forbid the CPU.",
         "A model that was optimised for one provider can hold operators that only that provider has. Make that "
         "provider load, or use the model from before it was optimised."},
    Code{"out-of-memory", "The device or the host ran out of memory.",
         "Use smaller inputs or a float16 model, raise gpu_mem_limit, or stop other users of the device."},
    Code{"library-missing", "The provider needs a library that the loader cannot find.",
         "Install the version that the file's name gives, or put its folder on LD_LIBRARY_PATH."},
    Code{"cudnn-mixed", "cuDNN's libraries come from more than one installation.",
         "Leave one cuDNN on the loader's path."},
    Code{"driver-missing", "The provider finds no GPU driver.",
         "Install the GPU's driver on the host. A container gets it from the host, and only if it is started with a "
         "GPU."},
    Code{"driver-stub", "The loader found the CUDA toolkit's stub libcuda, which is for linking only.",
         "Take the toolkit's stubs folder off LD_LIBRARY_PATH."},
    Code{"driver-mismatch", "NVIDIA's libcuda and its kernel driver are of different versions.",
         "Reboot after a driver upgrade. In a container, remove any libcuda that is part of the image."},
    Code{"gpu-arch-unsupported", "The build has no code for this GPU's architecture.",
         "A new card needs a newer build of ONNX Runtime, and an old card an older one."},

    Code{"provider-not-requested", "An application asks for no provider, although one is usable."},
    Code{"provider-switched", "An application's session was rebuilt on another provider after an error."},
    Code{"package-shadowed", "One ONNX Runtime package was installed over another."},
    Code{"forked-after-init", "A session that was made before a fork is used after it."},
    Code{"unfused-pattern", "A pattern that has a fused kernel runs as separate nodes."},
    Code{"conv-slow-path", "cuDNN runs a convolution with its slow fallback plan."},
    Code{"library-version-mismatch", "A library is installed, but not in the version that the provider needs."},
    Code{"library-not-on-path", "A library is installed where the loader does not look."},
    Code{"driver-too-old", "The GPU's driver is older than the provider's CUDA needs."},
    Code{"devices-hidden", "An environment variable hides every GPU."},
    Code{"device-permission", "This user may not open the GPU's device files."},
    Code{"container-no-gpu", "The container was started with no GPU."},
    Code{"container-capabilities", "The container has a GPU, but not the driver capability that the provider needs."},
    Code{"container-lost-gpu", "The container's GPU was taken away while it ran."},
    Code{"cpu-quota", "ORT starts more threads than the cgroup's CPU quota can feed."},
    Code{"latency-budget", "A model is slower than its budget."},
    Code{"lock-drift", "The environment differs from the one that was pinned."},
    Code{"engine-stale", "A prebuilt engine belongs to another model, runtime or GPU."},
    Code{"engine-rebuilt", "An engine was built again at run time."},
    Code{"image-duplicate-libraries", "A container image holds a library more than once."},
    Code{"image-build-tools", "A container image holds compilers or headers that it does not need to run."},
    Code{"image-wasted-layers", "A container image holds files that a later layer deletes."},
    Code{"image-driver-baked", "A container image holds a GPU driver library, which must come from the host."},
};

}  // namespace

std::span<const Code> codes() { return kCodes; }

const Code& require_code(std::string_view name) {
  const std::string wanted = lower(trim(name));
  Strings names;
  for (const Code& code : kCodes) {
    if (code.name == wanted) return code;
    names.emplace_back(code.name);
  }
  throw InputError(fmt("there is no finding code \"{}\"", name),
                   suggest(wanted, names, "`whereran explain` lists them"));
}

Status status_of(const std::vector<Finding>& findings) {
  std::vector<Status> reached;
  for (const Finding& finding : findings) {
    const auto* code = std::ranges::find(kCodes, finding.code, &Code::name);
    const Status own = code == kCodes.end() ? Status::Passed : code->status;
    if (finding.allowed && own != Status::BadInput) continue;
    reached.push_back(own);
    if (finding.severity == Severity::Error) reached.push_back(Status::Failed);
  }
  for (const Status status : {Status::BadInput, Status::Failed, Status::Undecided}) {
    if (has(reached, status)) return status;
  }
  return Status::Passed;
}

}  // namespace whereran
