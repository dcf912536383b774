#include "fuzzing.hpp"
#include "made_up_evidence.hpp"
#include "rules/judge.hpp"

namespace whereran {
namespace {

class Rules : public testing::Test {
 protected:
  void given(const Strings& providers) { evidence = made_up_evidence(providers); }
  SessionEvidence& session() { return evidence.sessions[0]; }
  Observations& seen() { return session().seen; }
  DeviceUse& devices() { return seen().devices.value(); }

  void failed_first(const std::string& provider, const std::string& message) {
    seen().attempts.insert(seen().attempts.begin(),
                           {.choice = {provider}, .outcome = Load::Failed, .messages = {message}});
    session().request.providers.insert(session().request.providers.begin(), {provider});
  }

  /// "VERDICT PLACEMENT HARDWARE STATUS severity:code..."
  [[nodiscard]] std::string outcome(const rules::Policy& policy = {}) const {
    const rules::Report report = rules::judge(evidence, policy);
    const rules::SessionReport& judged = report.sessions[0];
    std::string text = fmt("{} {} {} {}", name_of(judged.verdict), name_of(judged.placement), name_of(judged.hardware),
                           static_cast<int>(report.status));
    for (const rules::Finding& finding : report.findings)
      text += fmt(" {}:{}", name_of(finding.severity), finding.code);
    return text;
  }

  [[nodiscard]] std::optional<std::string> device() const { return rules::judge(evidence, {}).sessions[0].device.name; }

  Evidence evidence = made_up_evidence({"cuda"});
};

constexpr const char* kHealthy = "accelerated full real 0";
constexpr const char* kUnproven = "unproven full unknown 3 warning:hardware-unproven";
constexpr const char* kEmulated = "emulated full software 1 error:software-adapter";

TEST_F(Rules, TensorRtAndCudaShareTheNodes) {
  given({"tensorrt", "cuda"});
  EXPECT_EQ(outcome(), kHealthy);
}

TEST_F(Rules, AnApplicationMayListEveryVendorsProvider) {
  session().watched.emplace();
  for (const char* provider : {"migraphx", "coreml"}) failed_first(provider, "no");
  EXPECT_EQ(outcome(), std::string(kHealthy) + " note:provider-load-failed note:provider-load-failed");
  failed_first("tensorrt", "libnvinfer.so.10: cannot open shared object file");
  EXPECT_TRUE(outcome().starts_with("accelerated full real 1 error:library-missing"));
}

TEST_F(Rules, CudaThatCannotStartInAForkIsBlamedOnTheFork) {
  given({"cpu"});
  session().watched = {.is_forked = true};
  failed_first("cuda", "CUDA failure 3: initialization error");
  EXPECT_EQ(outcome(), "fallback none software 1 error:forked-after-init error:cpu-only");
  session().watched->is_forked = false;
  EXPECT_EQ(outcome(), "fallback none software 1 error:provider-load-failed error:cpu-only");
}

TEST_F(Rules, AnApplicationsOtherLibrariesProveNothingForAPlugin) {
  given({"someplugin"});
  EXPECT_EQ(outcome(), kHealthy);
  devices().is_shared = true;
  EXPECT_EQ(outcome(), kUnproven);
}

TEST_F(Rules, AServiceWhoseGpuHasDiedIsNoLongerAccelerated) {
  session().watched = {.is_failing = true};
  seen().run_failure = {.message = "CUDA failure 700: an illegal memory access was encountered"};
  EXPECT_EQ(outcome(), "unproven full unknown 1 error:run-failed warning:hardware-unproven");
}

TEST_F(Rules, OrtsRecordAloneNeverProvesAFullPlacement) {
  session().graph->detail = Detail::Bare;
  EXPECT_EQ(outcome(), "unproven unknown unknown 3 warning:placement-unknown");
}

TEST_F(Rules, AskingForTheCpuIsNewsOnlyBesideAGpuThatTheBuildCannotUse) {
  given({"cpu"});
  session().watched.emplace();
  session().request.providers = {{"cpu"}};
  seen().attempts = {{.choice = {"cpu"}, .outcome = Load::Loaded}};
  EXPECT_EQ(outcome(), "cpu none software 0 warning:no-accelerator");
  EXPECT_EQ(outcome({.is_strict = true}), "cpu none software 1 warning:no-accelerator");
  seen().runtime->built_in = {"cuda", "cpu"};
  EXPECT_EQ(outcome({.is_strict = true}), "cpu none software 0");
}

TEST_F(Rules, WhenOnlyCudaLoadsItIsJudgedAndTensorRtIsAnError) {
  failed_first("tensorrt", "libnvinfer.so.10: cannot open shared object file");
  EXPECT_EQ(outcome(), "accelerated full real 1 error:library-missing");
  EXPECT_EQ(outcome({.allow = {Code::LibraryMissing}}), "accelerated full real 0 error:library-missing");
}

TEST_F(Rules, AFailedGuessIsAnErrorOnlyIfThatVendorsGpuIsPresent) {
  given({"webgpu"});
  devices() = {.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/dri/renderD128")},
               .vulkan_selected = {"A"},
               .vulkan_adapters = {{"A", AdapterKind::Hardware}}};
  failed_first("cuda", "libcudnn.so.9: cannot open shared object file");
  session().request.providers.clear();
  EXPECT_EQ(outcome(), "accelerated full real 1 error:library-missing");
  evidence.machine.gpus[0].vendor = "amd";
  EXPECT_EQ(outcome(), "accelerated full real 0 note:library-missing");
}

TEST_F(Rules, CudaNeedsAContextOnTheDeviceThatWasAskedFor) {
  seen().attempts[0].choice.options["device_id"] = "1";
  EXPECT_EQ(outcome(), kUnproven);
  devices().contexts.push_back({"cuda", "Second card", 1});
  EXPECT_EQ(outcome(), kHealthy);
  EXPECT_EQ(device(), "Second card (device 1)");
}

TEST_F(Rules, NeitherAnOpenDeviceNorAContextIsProofAlone) {
  devices().contexts.clear();
  EXPECT_EQ(outcome(), kUnproven);
  given({"cuda"});
  devices().open_nodes = std::vector<DeviceFile>{};
  EXPECT_EQ(outcome(), kUnproven);
  devices().contexts.clear();
  EXPECT_EQ(outcome(), kEmulated);
}

TEST_F(Rules, AmdNeedsHipsContextAndNotCudas) {
  given({"migraphx"});
  EXPECT_EQ(outcome(), kUnproven);
  devices() = {.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/kfd")}, .contexts = {{"hip", "Card"}}};
  EXPECT_EQ(outcome(), kHealthy);
}

TEST_F(Rules, OpenVinoIsJudgedByItsDevice) {
  given({"openvino"});
  for (const auto& [name, expected] : Options{{"GPU.1", kHealthy},
                                              {"NPU", kUnproven},
                                              {"CPU", kEmulated},
                                              {"AUTO:GPU,CPU", kUnproven},
                                              {"HETERO:GPU,CPU", kUnproven}}) {
    devices() = {.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/dri/renderD128")}, .openvino_device = name};
    EXPECT_EQ(outcome(), expected) << name;
  }
  devices() = {.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/accel/accel0")}, .openvino_device = "NPU"};
  EXPECT_EQ(outcome(), kHealthy);
  devices().openvino_fell_back = true;
  EXPECT_EQ(outcome(), kEmulated);
}

TEST_F(Rules, AnApplicationsTimeOnAGpuProvesNothingForOpenVinosNpuOrDefaultDevice) {
  given({"openvino"});
  for (const char* name : {"NPU", ""}) {
    devices() = {
        .open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/accel/accel0"), DeviceFile("/dev/dri/renderD128")},
        .gpu_times = {{"i915", "0000:00:02.0", 5000}},
        .openvino_device = name,
        .is_shared = true};
    EXPECT_EQ(outcome(), kUnproven) << name;
  }
  session().watched = {.listed = ListedModel{}};
  EXPECT_EQ(outcome(), "unproven full unknown 1 error:hardware-unproven");
  devices().openvino_device = "NPU";
  devices().gpu_times.push_back({"intel_vpu", "0000:00:0b.0", 100});
  EXPECT_EQ(outcome(), kHealthy);
}

TEST_F(Rules, RunningOutOfMemoryNeverStopsAService) {
  session().watched = {.alike = {.runs = 3, .failed_runs = 1}};
  seen().run_failure = {.message = "Failed to allocate memory for requested buffer of size 1000000000"};
  EXPECT_EQ(outcome(), "accelerated full real 0 warning:out-of-memory");
  session().watched->is_failing = true;
  const rules::Report report = rules::judge(evidence, {.is_strict = true});
  EXPECT_EQ(report.status, Status::Failed);
  EXPECT_FALSE(rules::must_stop(report));
}

TEST_F(Rules, AProviderThatIsNotBuiltMattersOnlyWithinTheVendorThatServes) {
  const auto status_without = [](const std::string& absent, const std::string& serving) {
    Evidence made = made_up_evidence({serving});
    SessionEvidence& own = made.sessions[0];
    own.watched.emplace();
    own.request.providers.insert(own.request.providers.begin(), {absent});
    own.seen.attempts.insert(own.seen.attempts.begin(), {.choice = {absent}, .outcome = Load::NotBuilt});
    return rules::judge(made, {.allow = {Code::HardwareUnproven}}).status;
  };
  EXPECT_EQ(status_without("cuda", "webgpu"), Status::Passed);
  EXPECT_EQ(status_without("tensorrt", "cuda"), Status::Failed);
}

TEST_F(Rules, WhereTheVulkanLoaderIsSilentEngineTimeNamesTheAdapter) {
  given({"webgpu"});
  evidence.machine.gpus.push_back({.vendor = "amd", .name = "Busy card", .pci_address = "0000:03:00.0"});
  devices() = {.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/dri/renderD128")},
               .vulkan_adapters = {{"Busy card", AdapterKind::Hardware}, {"llvmpipe", AdapterKind::Software}}};
  EXPECT_EQ(outcome(), kUnproven);
  devices().gpu_times = {{"amdgpu", "0000:03:00.0", 5000}};
  EXPECT_EQ(outcome(), kHealthy);
  EXPECT_EQ(device(), "Busy card (0000:03:00.0)");
  devices().vulkan_selected = {"SwiftShader Device (Subzero)"};
  EXPECT_EQ(outcome(), kEmulated);
}

TEST_F(Rules, WhereTheVulkanLoaderIsSilentALavapipeWithNoThreadsWasNotChosen) {
  given({"webgpu"});
  evidence.machine.cores = 8;
  devices() = {.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/nvidia0")},
               .vulkan_adapters = {{"Card", AdapterKind::Hardware}, {"llvmpipe", AdapterKind::Software}}};
  EXPECT_EQ(outcome(), kHealthy);
  evidence.machine.variables["LP_NUM_THREADS"] = "0";
  EXPECT_EQ(outcome(), kUnproven);
  devices().software_threads = {"llvmpipe"};
  EXPECT_EQ(outcome(), kEmulated);
}

TEST_F(Rules, AnUnknownPluginOwnsAContextOnlyIfItIsAlone) {
  given({"acme"});
  EXPECT_EQ(outcome(), kHealthy);
  given({"acme", "cuda"});
  EXPECT_EQ(outcome(), kUnproven);
}

TEST_F(Rules, ADeviceThatOnlyChoseABranchHasProvedNothing) {
  session().graph->nodes[0].has_body = true;
  EXPECT_EQ(outcome(), kUnproven);
}

TEST_F(Rules, XnnpackIsTheCpu) {
  given({"xnnpack"});
  EXPECT_EQ(outcome(), kEmulated);
  given({"cuda", "xnnpack"});
  EXPECT_EQ(outcome(), "partial partial real 1 error:cpu-nodes");
}

TEST_F(Rules, TheThresholdChangesTheStatusAndNotTheVerdict) {
  given({"cuda", "cpu", "cpu"});
  EXPECT_EQ(outcome({.max_cpu_nodes = 1}), "partial partial real 1 error:cpu-nodes");
  EXPECT_EQ(outcome({.max_cpu_nodes = 2}), "partial partial real 0 note:cpu-nodes");
}

TEST_F(Rules, AnErrorWinsOverWhatIsUnproven) {
  given({"cuda", "cpu"});
  devices().contexts.clear();
  EXPECT_EQ(outcome(), "partial partial unknown 1 error:cpu-nodes warning:hardware-unproven");
  EXPECT_EQ(rules::judge(evidence, {.allow = {Code::CpuNodes}}).status, Status::Undecided);
}

TEST_F(Rules, ANodeThatOrtForcedToTheCpuIsDownstream) {
  given({"cuda", "cpu"});
  session().graph->nodes[1].forced_to_cpu = true;
  EXPECT_EQ(rules::judge(evidence, {}).sessions[0].nodes[1].reason, Reason::Downstream);
}

TEST_F(Rules, ConflictingRecordsProveNothing) {
  session().graph->conflict = "they differ";
  EXPECT_EQ(outcome(), "unproven unknown unknown 3 warning:placement-unknown");
}

TEST_F(Rules, ARunThatFailsForALibraryNamesIt) {
  seen().timing = {.load_ms = 900};
  seen().run_failure = {.message = "cuDNN is unavailable or disabled", .fails_on_cpu = false};
  EXPECT_EQ(outcome(), "unproven full unknown 1 error:library-missing warning:hardware-unproven");
}

TEST_F(Rules, ALibraryIsNotAdvisedInAReleaseThatTheBuildCannotUse) {
  given({"tensorrt"});
  session().request.model.clear();
  session().request.runtime.interpreter = "python";
  const LibraryUse tensorrt{.name = "libnvinfer.so.10", .path = "/site-packages/libnvinfer.so.10", .version = "10.9.0"};
  session().setup = whereran::Setup{.providers = {{.id = "tensorrt", .cuda_major = 12, .libraries = {tensorrt}}},
                                    .devices = {.cuda = CudaAnswer{.status = 0, .devices = {{"Card", 70}}}}};
  EXPECT_TRUE(rules::judge(evidence, {}).findings.at(0).help.contains("'tensorrt-cu12-libs==10.*,<10.5'"));
  session().setup->devices.cuda->devices[0].sm = 61;
  EXPECT_TRUE(rules::judge(evidence, {}).findings.at(0).help.contains("another build"));
}

TEST_F(Rules, BreakingAnyLinksNeverLeavesAccelerated) {
  const std::vector<std::function<void()>> breaks{
      [&] {
        seen().attempts[0].outcome = Load::Failed;
        session().graph = made_up_evidence({"cpu"}).sessions[0].graph;
      },
      [&] { session().graph.reset(); },
      [&] { session().graph = made_up_evidence({"cuda", "cpu"}).sessions[0].graph; },
      [&] {
        seen().timing = {.load_ms = 1};
        seen().run_failure = {.message = "no"};
      },
      [&] {
        seen().run_failure = {.message = "from the second run on"};
        seen().timing.runs = 0;
      },
      [&] {
        session().ending = {End::Crashed, Step::Running};
        seen().timing.runs = 0;
      },
      [&] { seen().devices.reset(); },
      [&] { seen().devices = DeviceUse{.open_nodes = std::vector<DeviceFile>{DeviceFile("/dev/nvidia0")}}; }};
  for (unsigned chosen = 1; chosen < 1U << breaks.size(); ++chosen) {
    given({"cuda"});
    for (size_t i = 0; i < breaks.size(); ++i) {
      if ((chosen >> i & 1U) != 0) breaks[i]();
    }
    const rules::Report report = rules::judge(evidence, {});
    EXPECT_NE(report.sessions[0].verdict, rules::Verdict::Accelerated) << chosen;
    EXPECT_NE(report.status, Status::Passed) << chosen;
  }
}

class Advice : public Rules {
 protected:
  [[nodiscard]] std::string help(Code code, const rules::Policy& policy = {}) const {
    const rules::Report report = rules::judge(evidence, policy);
    const auto finding = std::ranges::find(report.findings, code, &rules::Finding::code);
    if (finding != report.findings.end()) return finding->help;
    ADD_FAILURE() << "no finding " << name_of(code);
    return "";
  }
};

TEST_F(Advice, DoesNotOfferToAllowWhatIsAllowed) {
  seen().devices.reset();
  EXPECT_TRUE(help(Code::HardwareUnproven).contains("--allow"));
  EXPECT_FALSE(help(Code::HardwareUnproven, {.allow = {Code::HardwareUnproven}}).contains("--allow"));
}

TEST_F(Advice, AsksForInputsOnlyWhileOneIsGenerated) {
  seen().inputs = {{.name = "x"}};
  seen().comparison = Comparison{.outputs = {{.name = "y", .doubt = Doubt::Blank}}};
  EXPECT_TRUE(help(Code::BlankOutput).contains("--inputs"));
  seen().inputs[0].file = "x.npy";
  EXPECT_FALSE(help(Code::BlankOutput).contains("--inputs"));
}

TEST_F(Advice, SuggestsTheCpuAfterACrashOnlyIfAnotherProviderRan) {
  session().ending = {End::Crashed, Step::Running};
  EXPECT_TRUE(help(Code::RuntimeCrashed).contains("--provider cpu"));
  session().request.providers = {{"cpu"}};
  EXPECT_FALSE(help(Code::RuntimeCrashed).contains("--provider cpu"));
}

TEST_F(Advice, AsksForCustomOperatorsOnlyIfNoneWereGiven) {
  seen().load_error = "Fatal error: test:Absent(-1) is not a registered function/op";
  EXPECT_TRUE(help(Code::ModelNotLoaded).contains("--custom-ops"));
  session().request.custom_op_libraries = {"libops.so"};
  EXPECT_FALSE(help(Code::ModelNotLoaded).contains("--custom-ops"));
}

TEST_F(Advice, AsksForMoreConcurrencyIfSomeWasGiven) {
  Level level{.concurrency = 4, .runs_per_second = 100};
  level.gpus = {{.has_process = true, .duty_cycle = 0.1}};
  evidence.sessions[0].bench = Bench{.levels = {level}};
  EXPECT_TRUE(help(Code::GpuIdle).contains("a higher --concurrency"));
}

TEST_F(Advice, ForCpuNodesHoldsWithAndWithoutVerboseOutput) {
  given({"cuda", "cpu", "cuda"});
  EXPECT_FALSE(help(Code::CpuNodes).contains("-v "));
}

}  // namespace
}  // namespace whereran
