// A custom-op library, in the domain "test". Each operator takes one float tensor and gives one.
//
//   Twice   doubles it
//   Dawdle  does the same in a second
//   Nap     does the same in 2 ms
//   Tire    does the same, 20 µs slower each time
//   Late    does the same, but its 100th run fails, or with $LATE_CRASH dies of SIGSEGV
//   Refuse  fails as a provider does, the first time that it runs
//   Moody   takes 20 ms, which no noise hides, unless the session entry test.mood is: quick; wrong or stale, which are
//           quick too; slow; hungry, which is slow and holds 100 MB; or the name of another operator here.
//           With stuck, the library never finishes registering, so no session is made
//   Crash   dies of SIGSEGV
//   Hang    starts a child, writes both process ids to the file $HANG_PIDS, and never returns

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <vector>

namespace {

void hang() {
  if (const pid_t child = fork(); child != 0) {
    const std::string path = std::getenv("HANG_PIDS");
    std::ofstream(path + ".part") << getpid() << ' ' << child;
    std::ignore = std::rename((path + ".part").c_str(), path.c_str());
  }
  while (true) pause();
}

/// A process has one, which is all that tune's runners need.
std::string mood;

struct Kernel {
  OrtStatus* ComputeV2(OrtKernelContext* raw) const {
    const std::string name = op != "Moody" ? op : mood.empty() || mood == "hungry" ? "slow" : mood;
    static const std::string hoard(mood == "hungry" ? 100'000'000 : 0, 'x');
    if (name == "Crash") std::ignore = std::raise(SIGSEGV);
    if (name == "Hang") hang();
    if (name == "Dawdle") sleep(1);
    if (name == "Nap") usleep(2000);
    if (name == "slow") usleep(20000);
    static std::atomic<unsigned> runs = 0;
    if (name == "Tire") usleep(20 * ++runs);
    if (name == "Late" && ++runs == 100) {
      if (std::getenv("LATE_CRASH") != nullptr) std::ignore = std::raise(SIGSEGV);
      return Ort::GetApi().CreateStatus(ORT_FAIL, "worn out");
    }
    static bool has_refused = false;
    if (name == "Refuse" && !std::exchange(has_refused, true))
      return Ort::GetApi().CreateStatus(ORT_EP_FAIL, "refused");
    const Ort::KernelContext context(raw);
    const auto input = context.GetInput(0);
    const auto info = input.GetTensorTypeAndShapeInfo();
    auto* output = context.GetOutput(0, info.GetShape()).GetTensorMutableData<float>();
    const auto* values = input.GetTensorData<float>();
    static const std::vector<float> first(values, values + info.GetElementCount());
    if (name == "stale") values = first.data();
    for (size_t i = 0; i < info.GetElementCount(); ++i) output[i] = (name == "wrong" ? 3 : 2) * values[i];
    return nullptr;
  }
  std::string op;
};

struct Operator : Ort::CustomOpBase<Operator, Kernel, true> {
  explicit Operator(const char* op) : name(op) {}
  OrtStatus* CreateKernelV2(const OrtApi& /*api*/, const OrtKernelInfo* /*info*/, void** kernel) const {
    *kernel = new Kernel{name};
    return nullptr;
  }
  [[nodiscard]] const char* GetName() const { return name; }
  static size_t GetInputTypeCount() { return 1; }
  static size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(size_t /*slot*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static ONNXTensorElementDataType GetOutputType(size_t /*slot*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  const char* name;
};

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  const Ort::ConstSessionOptions given(options);
  if (given.HasConfigEntry("test.mood")) mood = given.GetConfigEntry("test.mood");
  if (mood == "stuck") pause();
  // Sessions keep pointers to these, so they are never freed.
  OrtCustomOpDomain* domain = Ort::CustomOpDomain("test").release();
  for (const char* name : {"Twice", "Dawdle", "Nap", "Tire", "Late", "Refuse", "Moody", "Crash", "Hang"}) {
    if (OrtStatus* status = Ort::GetApi().CustomOpDomain_Add(domain, new Operator(name))) return status;
  }
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
