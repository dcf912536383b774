#include "rules/codes.hpp"

#include "util/error.hpp"

namespace whereran {
namespace {

constexpr std::array kCodes{
    Code{"no-accelerator",
         "No provider was asked for, and this build of ONNX Runtime ships no GPU provider. For doctor it is a note, or "
         "a warning if there is a GPU. watch also raises it if every session named the CPU on such a build.",
         "Install a build for your GPU, or point --runtime at one. If the CPU is what you want, say --provider cpu."},
    Code{"runtime-missing",
         "doctor found no ONNX Runtime. It looks in WHERERAN_RUNTIME, the active Python environment, ./node_modules, "
         "its own folder and the loader's path.",
         "Install one, or give the one that your application uses with --runtime."},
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
         "ORT did not say where the nodes went, or its log, graph and profile disagree. Minimal builds log nothing. "
         "It stops `watch --strict`.",
         "Check with a full build of the same version.", Status::Undecided},
    Code{"graph-capture-refused",
         "Graph capture was switched on, and ORT refused it: the model has If, Loop or Scan, or a copy between the "
         "CPU and the device. The model then does not load.",
         "Check without the option: -v lists each copy, and the node that it is for."},
    Code{"output-mismatch",
         "On the same inputs, an output differs from the reference's by more than rounding explains. The reference is "
         "the CPU, unless compare or the gate's config gives another.",
         "Start at the first wrong node. An infinity in float16 is an overflow: keep that part in float32. Check with "
         "real inputs too, because generated ones can lie outside what the model was trained on."},
    Code{"outputs-unchecked",
         "An output could not be judged. The CPU cannot run the model, the output is random, the reference lacks it, "
         "or rounding alone changes so much of it that a fault would not show.",
         "The finding says which. Give real inputs, or golden outputs from a model that the CPU can run. If your own "
         "tests cover the outputs, use --allow outputs-unchecked.",
         Status::Undecided},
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
    Code{"package-shadowed",
         "Several ONNX Runtime packages are installed in one environment. They share the folder onnxruntime, so the "
         "last one overwrites the others, while pip lists them all. It is an error if the provider that you want was "
         "lost, and else a warning. Often another package has pulled in the CPU wheel as a dependency.",
         "Uninstall all of them, then install one. Uninstalling one alone deletes files that the other needs."},
    Code{"package-broken", "The runtime's Python package cannot be imported, or has lost its provider's library.",
         "Install it again. If the import fails over another package, such as NumPy, install the version of that which "
         "the message asks for."},
    Code{"library-missing",
         "The provider needs a library that the loader cannot find, or finds damaged, and no copy was found elsewhere. "
         "From ORT 1.28, cuDNN and cuFFT are loaded on demand, so a session starts without them and its first "
         "convolution fails. It is a warning if only a few operators need the library.",
         "Install the major version that the file's name gives. The finding has the command for your environment."},
    Code{"library-version-mismatch",
         "A library is installed, but not in the version that the provider was built for. One major release of CUDA, "
         "cuDNN or TensorRT never stands in for another. It is also raised when the copy that wins lacks a symbol "
         "version, as an old libstdc++ does.",
         "Install the version that the build needs, or keep your libraries and install the build that suits them. "
         "Never link one version to another's name."},
    Code{"library-not-on-path",
         "A library is installed where the loader does not look. pip puts NVIDIA's libraries in site-packages/nvidia, "
         "so an application finds them only if it calls onnxruntime.preload_dlls(), or if torch, imported first, "
         "happens to load them.",
         "Set LD_LIBRARY_PATH as the finding shows, before the application starts. If your application loads them "
         "itself, say so with --preload ort or --preload torch."},
    Code{"cudnn-mixed",
         "cuDNN's libraries come from more than one installation. cuDNN loads its parts by name as it needs them, so "
         "another cuDNN on LD_LIBRARY_PATH can supply some. It is a warning if their folders differ and their versions "
         "are unknown.",
         "Leave one cuDNN on the loader's path, or put the one that you mean first."},
    Code{"driver-missing",
         "The machine has no GPU for the provider, or the GPU has no driver: its kernel module, libcuda, or its Vulkan "
         "or OpenCL driver.",
         "Install the GPU's driver on the host, and in WSL on Windows. A container gets NVIDIA's from the host, and "
         "needs its own copy of Mesa's and Intel's."},
    Code{"driver-stub",
         "The loader found the CUDA toolkit's stub libcuda, which is for linking only. Images that were made for "
         "building often leave its folder on the path.",
         "Take the toolkit's stubs folder off LD_LIBRARY_PATH, and remove any link to it that is named libcuda.so.1."},
    Code{"driver-too-old",
         "NVIDIA's driver is older than the build's CUDA needs. Any driver of the same major release will do, or a "
         "later one. CUDA gives the same message when there is no driver at all.",
         "Upgrade the driver on the host, or use a build of ONNX Runtime for the CUDA that the driver runs."},
    Code{"driver-mismatch",
         "The libcuda that the loader picks does not belong to the kernel's driver. Either the driver was upgraded "
         "with no reboot, or another libcuda comes first: one baked into an image, or a compat library on a GPU that "
         "does not support it. A compat library that works is no fault.",
         "Reboot after a driver upgrade. Otherwise take the libcuda that the finding names out of the way."},
    Code{"gpu-arch-unsupported",
         "The build, cuDNN or TensorRT has no code for this GPU's architecture. It is a note if the build has only PTX "
         "for it, which the driver compiles at the first start.",
         "A new card needs a newer release of what the finding names, and an old card an older one."},
    Code{"devices-hidden",
         "An environment variable hides every GPU, or the one that was asked for, or its driver. An empty "
         "CUDA_VISIBLE_DEVICES does that, and schedulers set it so for a job that asked for no GPU.",
         "Unset the variable, or ask the scheduler for a GPU."},
    Code{"device-permission",
         "This user may not open the GPU's device files. /dev/kfd and /dev/dri/renderD128 usually belong to the group "
         "render or video.",
         "Join that group, and log in again. A container needs the group's number on the host, and not its name."},
    Code{"container-no-gpu",
         "The container was started with no GPU. CUDA then says that the driver's version is insufficient, although no "
         "upgrade would help.",
         "Start it with a GPU. The finding has the flag for your engine, or the lines for your pod."},
    Code{"container-capabilities",
         "The container has a GPU, but NVIDIA_DRIVER_CAPABILITIES leaves out the libraries that the provider needs. "
         "With utility alone, nvidia-smi works and CUDA does not.",
         "Add compute to that variable for CUDA and TensorRT, or graphics for WebGPU."},
    Code{"container-lost-gpu",
         "The container's GPU was taken away while it ran. With NVIDIA's legacy hook and systemd's cgroups, a "
         "daemon-reload on the host or an update of the container resets its list of devices.",
         "Make the container again. To prevent it, add the GPU through CDI, or name each device with --device."},
    Code{"cpu-quota",
         "ORT starts a thread for each of the host's physical cores, and the cgroup allows less CPU than that. The "
         "threads use up the quota as they wait, and runs then stall.",
         "Set intra_op_num_threads to the quota, rounded up."},
    Code{"unknown-error",
         "A log has a line that ORT logged as an error, and that whereran has no rule for. It may be harmless, as when "
         "one request had a bad input.",
         "Read the line that the finding quotes. If a provider failed, run doctor on that machine.", Status::Undecided},
    Code{"provider-not-requested",
         "An application made a session and named no provider, so it got the CPU. It is a note if no other provider "
         "would load. It stops `watch --strict` in both cases. For a model that `--require` or the gate's config "
         "names, it is an error, also if the application names the CPU. It is also raised if every session named the "
         "CPU, although the build has a GPU provider.",
         "Pass the providers when you make the session. If the CPU is what you want, use --allow "
         "provider-not-requested."},
    Code{"provider-switched",
         "After an error, Python or the application made the session again with fewer providers. It carries on, "
         "usually on the CPU, until it is restarted. Python does this for any ValueError or RuntimeError as a session "
         "is made, "
         "and for a provider's failure in a run.",
         "Fix the error that came just before. Pass enable_fallback=0 to InferenceSession, so that it is raised."},
    Code{"forked-after-init",
         "A session or CUDA was started before a fork, and used after it. Neither a GPU's driver nor ORT's threads "
         "survive a fork. It is a warning for a session on the CPU, which then runs on one thread or hangs.",
         "Make the session in the worker, after the fork, or start workers with spawn."},
    Code{"session-churn",
         "An application makes the same session again and again, as for each request. It is raised once 4 have "
         "followed a release, or a process has made 32, if loading takes a tenth as long as the runs.",
         "Make the session once, and keep it. Threads can run one session at the same time."},
    Code{"shapes-changing",
         "A session's inputs came in 8 or more different shapes. For each new one ORT plans its memory again, cuDNN "
         "searches for kernels, and TensorRT may build an engine. It is a warning if convolutions or a compiled "
         "partition are on "
         "the accelerator, and else a note.",
         "Pad or resize the inputs to a few sizes, and run each once at start-up."},
    Code{"unobserved",
         "watch saw no session, or may have missed some. It sees only an ONNX Runtime that is a shared library or "
         "Python's package, in processes that have its hook. If a process has ONNX Runtime and has lost the hook, "
         "it is an error under --strict, and stops the application.",
         "Start whereran inside the container, and after sudo. For a runtime that is linked statically, as Rust's ort "
         "is by "
         "default, build against the shared library, or use check on the model.",
         Status::Undecided},
    Code{"model-not-seen",
         "A model that `--require` or the gate's config names has not been seen to run on an accelerator. It is a "
         "warning if a model that is not listed ran, or if sessions may have gone unseen. Otherwise it is a note, and "
         "does not change the exit status.",
         "See which file the application loads. List each model that it uses: in the config, a model that belongs on "
         "the CPU gets `providers = [\"cpu\"]`.",
         Status::Undecided},
    Code{"model-not-listed",
         "Under `gate --watch`, the service ran a model that is not in the config. The gate has not checked its "
         "outputs, "
         "and does not know whether it belongs on an accelerator. It may be a converted or stale copy of a listed "
         "model. The service is not stopped.",
         "Add the model to the config, with `providers = [\"cpu\"]` if it belongs on the CPU. If the service loads "
         "models that you cannot list, allow model-not-listed.",
         Status::Undecided},
    Code{"regression",
         "diff found the later report worse: more work on the CPU, a device that is no longer real, a new error, or "
         "slower "
         "runs. It is an error under --fail-on-regression, and else a warning.",
         "The later report has the cause. If the change is meant, make that report the baseline."},
    Code{"not-comparable",
         "A comparison has no answer. For compare, an output is random or too sensitive to rounding, or the model or "
         "its reference does not run. For "
         "diff --fail-on-regression, a session is gone, or the later report could not find out.",
         "For compare, switch the model's noise off, or give a reference that the CPU can run. For diff, make both "
         "reports "
         "with the same command, and fix what the later one says is unknown.",
         Status::Undecided},
    Code{"blank-output",
         "An image is all black, audio is silent, or an output is constant or mostly NaN. It is an error if the "
         "reference is not. If the reference is blank too, their agreement proves nothing.",
         "NaNs come out as black and as silence, so look for an overflow in float16. If the reference is blank too, "
         "give real inputs.",
         Status::Undecided},
    Code{
        "noisy-machine",
        "Other work disturbed the timed runs. It took over a quarter of the cores' time, or the median moved by over a "
        "quarter between stretches of the runs.",
        "Stop the other work. Ratios from one bench with several subjects hold up under noise, because they take "
        "turns."},
    Code{"drifting",
         "The times rose or fell steadily, by more than a tenth. Heat, a leak and a long warm-up all do that.",
         "Run it for longer with --duration, to see where they end up."},
    Code{"throttled",
         "A limit held the runs back. The cgroup's CPU quota ran out in over 5% of its periods, or NVML reported a "
         "power "
         "cap, heat or a hardware slowdown for over a fifth of the time.",
         "Raise the limit or improve the cooling, unless the service will have the same limit."},
    Code{"overloaded",
         "An open loop's arrivals came faster than they were served. The times are then those of a queue that grows.",
         "Lower --rate, or raise --concurrency. A closed loop shows the most that can be served."},
    Code{"unsettled", "After 10 seconds of runs, the intervals were still wider than bench aims for.",
         "Go by the intervals, or run it for longer with --duration."},
    Code{"gpu-idle",
         "The GPU had work for under half of the time, although runs followed each other without a pause. It waits for "
         "nodes on the CPU, for copies, or for the launches of small kernels.",
         "Fix what the finding names. Otherwise give the GPU more at once: a larger batch, or several runs."},
    Code{"copy-bound", "Copying the inputs and outputs takes at least 40% of a run.",
         "Keep tensors on the device with IO binding, or make them smaller by moving the steps before and after into "
         "the model."},
    Code{"launch-bound",
         "The GPU is idle, a core is busy, and the average node takes under 40 microseconds. The host cannot launch "
         "kernels as fast as the GPU finishes them.",
         "Use a larger batch, a model with fused operators, or graph capture."},
    Code{"conv-slow-path",
         "A log shows that cuDNN ran a convolution with its fallback plan. It is still on the GPU, and may be far "
         "slower.",
         "No setting is best for every model: time yours with each value of the CUDA option cudnn_conv_algo_search."},
    Code{"unfused-pattern",
         "A pattern that has a fused kernel runs as separate nodes. It is a note, from tune and from check -v.",
         "Take the step that the finding names, and then time both models with `whereran bench`: a fused kernel is not "
         "always faster."},
    Code{"not-tuned",
         "tune tried no setting, because the model does not run as given, or lost a provider that was asked for.",
         "Fix the findings beside it, which `whereran check` also gives.", Status::Undecided},
    Code{"prebuild-failed",
         "No way to build the model ahead gave a result that a fresh process loads without compiling, with the same "
         "outputs and no worse placement. The folder is left as it was.",
         "The finding says how each way failed."},
    Code{"latency-budget", "A model is slower than its budget in the config: p95_ms, or min_speedup_over_cpu.",
         "Run `whereran bench` on it, with the same shapes. Other work on the machine slows a gate as it would the "
         "service."},
    Code{"resource-budget",
         "A model misses min_duty_cycle or max_device_memory_mb. The memory is that of all of the config's models, or "
         "of the "
         "whole device where its driver does not list the process.",
         "`whereran bench` says why a GPU is idle. For memory, use smaller shapes or fewer models on that GPU."},
    Code{"budget-unmeasured",
         "A budget could not be measured, so the gate refuses. The driver gives no such figure, the CPU cannot run the "
         "model, or the p95 is too near its budget to tell.",
         "Take that budget out of the config, or leave more room in it.", Status::Undecided},
    Code{"lock-drift",
         "The set-up differs from the lock: in a model, a version, the GPU, the placement or the outputs. Under "
         "`gate --watch`, the service's own sessions are held to the lock too.",
         "Put back what changed. If the change is meant, run `whereran lock`. The config's [drift] table says how much "
         "of "
         "a version must hold."},
    Code{"engine-stale",
         "What is prebuilt belongs to another model, runtime, GPU, options or shapes, or its files have changed. "
         "TensorRT's own key ignores weights, so it would run the old engine for a retrained model.",
         "The finding names what changed. Run `whereran prebuild` again, or put that back."},
    Code{"engine-unverified",
         "gate, lock or prebuild --verify could not tell whether a build is current: the model that it was built from "
         "is not there, or it did not run.",
         "Ship that model too. Or verify the build where both are, with `whereran prebuild MODEL --verify --out DIR`, "
         "and allow this code.",
         Status::Undecided},
    Code{"engine-rebuilt",
         "A provider compiled at run time, and wrote into its cache. It is an error if that cache was prebuilt, a "
         "warning if the application was already serving, and else a note.",
         "Run `whereran prebuild` with the application's options, and with a range of shapes that covers all that it "
         "serves."},
    Code{"image-duplicate-libraries",
         "An image holds GPU libraries twice, under one name and major version. Usually the base image has them, and "
         "pip "
         "adds them again.",
         "Keep one copy. torch always loads pip's, so with torch, use a base image without CUDA."},
    Code{"image-build-tools",
         "An image holds what only a build needs: static libraries, CUDA's compiler and headers, or a C compiler.",
         "Compile in one stage of the Dockerfile, and copy the result into a -runtime or slim image. Keep the compiler "
         "if "
         "the service uses it, as Triton's kernels do."},
    Code{"image-wasted-layers",
         "An image carries files that no container uses: those that a later layer deletes or replaces, or a package "
         "manager's cache.",
         "Delete files in the RUN that makes them, because a layer keeps all that it had when it ended."},
    Code{"image-driver-baked",
         "An image holds NVIDIA's driver libraries. They must match the host's kernel module, so they come from the "
         "host. "
         "It is an error if the loader finds the image's. A compat folder that is off the search path is normal.",
         "Install no driver package in the Dockerfile, and do not commit a container that had a GPU."},
    Code{"image-unchecked",
         "It is not known whether an image will work. No ONNX Runtime was found in it, or what its provider needs of "
         "the "
         "host could not be read.",
         "Run `whereran doctor` or `whereran watch` in the container.", Status::Undecided},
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

Status status_of(const std::vector<Finding>& findings, const Policy& policy) {
  std::vector<Status> reached;
  for (const Finding& finding : findings) {
    const auto* code = std::ranges::find(kCodes, finding.code, &Code::name);
    const Status own = code == kCodes.end() ? Status::Passed : code->status;
    if (finding.allowed && own != Status::BadInput) continue;
    if (finding.code == "model-not-seen" && finding.severity == Severity::Note) continue;
    reached.push_back(own);
    const bool may_be_on_cpu =
        is_one_of(finding.code, {"provider-not-requested", "no-accelerator", "placement-unknown"});
    if (finding.severity == Severity::Error || (policy.is_strict && may_be_on_cpu)) reached.push_back(Status::Failed);
  }
  for (const Status status : {Status::BadInput, Status::Failed, Status::Undecided}) {
    if (has(reached, status)) return status;
  }
  return Status::Passed;
}

}  // namespace whereran
