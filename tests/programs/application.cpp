// An application for `watch` to look into. Its arguments are steps, which it takes in order. It is built linked to ORT,
// the same with -fno-plt, and with LOADS_ORT, when it opens the library $ORT_LIBRARY itself.
//
// Most of its models take a float tensor "x" of 32 columns, and give "y".

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>
#include <thread>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>
#include <whereran/stage.h>

namespace {

#ifdef LOADS_ORT
#define ORT_FUNCTION(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen(std::getenv("ORT_LIBRARY"), RTLD_NOW), #name))
#else
#define ORT_FUNCTION(name) name
#endif

constexpr const char* kInput = "x";
constexpr const char* kOutput = "y";

class Application {
 public:
  void take(const std::string& step, const std::string& value) {
    const auto times = [&](auto action) {
      for (int i = std::stoi(value); i > 0; --i) action(i);
    };
    const std::map<std::string, std::function<void()>> steps{
        {"provider", [&] { ignore(api_.SessionOptionsAppendExecutionProvider(options_, value.c_str(), {}, {}, 0)); }},
        {"cuda", [&] { ignore(ORT_FUNCTION(OrtSessionOptionsAppendExecutionProvider_CUDA)(options_, 0)); }},
        {"cuda-options", [&] { add_cuda_by_options(); }},
        {"cpu", [&] { ignore(append_cpu()); }},
        {"graph-capture", [&] { options_.AppendExecutionProvider("WebGPU", {{"enableGraphCapture", "1"}}); }},
        {"custom-ops", [&] { options_.RegisterCustomOpsLibrary(value.c_str()); }},
        {"verbose", [&] { options_.SetLogSeverityLevel(0); }},
        {"profile", [&] { options_.EnableProfiling(value.c_str()); }},
        {"new-options", [&] { options_ = Ort::SessionOptions().SetIntraOpNumThreads(2).Clone(); }},
        {"load", [&] { session_ = Ort::Session(env_, value.c_str(), options_.Clone()); }},
        {"try-load", [&] { try_loading(value); }},
        {"load-plain", [&] { session_ = Ort::Session(env_, value.c_str(), Ort::SessionOptions(nullptr)); }},
        {"adapter",
         [&] { Ort::RunOptions().AddActiveLoraAdapter(Ort::LoraAdapter::CreateLoraAdapter(value, nullptr)); }},
        {"load-bytes", [&] { load_bytes(value); }},
        {"run", [&] { times([&](int) { sum_ += run(1); }); }},
        {"shapes", [&] { times([&](int rows) { sum_ += run(rows); }); }},
        {"bound", [&] { times([&](int) { run_bound(); }); }},
        {"chained", [&] { run_on_own_output(); }},
        {"decode", [&] { decode(std::stoi(value), false); }},
        {"decode-bound", [&] { decode(std::stoi(value), true); }},
        {"async", [&] { times([&](int) { run_async(); }); }},
        {"threads", [&] { run_on_threads(std::stoi(value)); }},
        {"crowd", [&] { load_on_threads(value); }},
        {"fork", [&] { run_in_child(); }},
        {"stage", [&] { rest_in_stage(value); }},
        {"remove", [&] { unlink(value.c_str()); }},
        {"leave", [&] { _exit(std::cout.flush() ? 0 : 1); }},
        {"say", [&] { std::cout << value << ' ' << sum_ << '\n'; }}};
    has_webgpu_ |= value == "WebGPU";
    steps.at(step)();
  }

 private:
  void ignore(OrtStatus* status) const {
    if (status != nullptr) api_.ReleaseStatus(status);
  }

  OrtStatus* append_cpu() {
    using Append = OrtStatus* (*)(OrtSessionOptions*, int);
    void* library = dlopen(std::getenv("ORT_LIBRARY"), RTLD_NOW);
    return reinterpret_cast<Append>(dlsym(library, "OrtSessionOptionsAppendExecutionProvider_CPU"))(options_, 1);
  }

  /// It gives up before it touches the session's options, as Rust's ort does.
  void add_cuda_by_options() {
    OrtCUDAProviderOptionsV2* cuda = nullptr;
    OrtStatus* status = api_.CreateCUDAProviderOptions(&cuda);
    if (status == nullptr) status = api_.UpdateCUDAProviderOptions(cuda, {}, {}, 0);
    if (status == nullptr) status = api_.SessionOptionsAppendExecutionProvider_CUDA_V2(options_, cuda);
    ignore(status);
  }

  void try_loading(const std::string& path) {
    OrtSession* session = nullptr;
    ignore(api_.CreateSession(env_, path.c_str(), options_, &session));
  }

  void load_bytes(const std::string& path) {
    const std::string bytes = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
    session_ = Ort::Session(env_, bytes.data(), bytes.size(), options_);
  }

  static Ort::Value input(int64_t rows) {
    const std::array<int64_t, 2> dims{rows, 32};
    auto value = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), dims.data(), dims.size());
    std::iota(value.GetTensorMutableData<float>(), value.GetTensorMutableData<float>() + (rows * 32), 0.0F);
    return value;
  }

  float run(int64_t rows) {
    const Ort::Value value = input(rows);
    return *session_.Run({}, &kInput, &value, 1, &kOutput, 1)[0].GetTensorMutableData<float>();
  }

  void run_bound() {
    Ort::IoBinding binding(session_);
    const Ort::Value value = input(1);
    binding.BindInput(kInput, value);
    binding.BindOutput(kOutput, Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
    session_.Run({}, binding);
    sum_ += *binding.GetOutputValues()[0].GetTensorMutableData<float>();
  }

  /// The first run's output stays where the session makes it, and is the second's input.
  void run_on_own_output() {
    const Ort::MemoryInfo device("WebGPU_Buf", OrtDeviceAllocator, 0, OrtMemTypeDefault);
    const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    Ort::IoBinding binding(session_);
    binding.BindInput(kInput, input(1));
    for (int run = 0; run < 2; ++run) {
      binding.ClearBoundOutputs();
      binding.BindOutput(kOutput, has_webgpu_ ? device : host);
      session_.Run({}, binding);
      binding.BindInput(kInput, binding.GetOutputValues()[0]);
    }
  }

  /// For the decoder of tests/cli/decoders.py. Every token is 1.
  void decode(int steps, bool binds) {
    const auto ones = [](int64_t length) {
      const std::array<int64_t, 2> dims{1, length};
      auto value = Ort::Value::CreateTensor<int64_t>(Ort::AllocatorWithDefaultOptions(), dims.data(), dims.size());
      std::fill_n(value.GetTensorMutableData<int64_t>(), length, 1);
      return value;
    };
    constexpr std::array kInputs{"input_ids", "attention_mask", "position_ids", "past_key_values.0.key"};
    constexpr const char* kPresent = "present.0.key";
    constexpr std::array<int64_t, 4> kEmpty{1, 1, 0, 32};
    Ort::Value cache =
        Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), kEmpty.data(), kEmpty.size());
    for (int step = 0; step < steps; ++step) {
      const std::array values{ones(1), ones(step + 1), ones(1), std::move(cache)};
      Ort::IoBinding binding(session_);
      for (size_t i = 0; binds && i < values.size(); ++i) binding.BindInput(kInputs.at(i), values.at(i));
      binding.BindOutput(kPresent, Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
      if (binds) session_.Run({}, binding);
      cache = std::move(binds ? binding.GetOutputValues()[0]
                              : session_.Run({}, kInputs.data(), values.data(), values.size(), &kPresent, 1)[0]);
    }
  }

  void run_async() {
    const Ort::RunOptions options;
    const Ort::Value value = input(1);
    Ort::Value output(nullptr);
    std::promise<void> done;
    const auto answer = done.get_future();
    const auto finish = [](void* promise, OrtValue** /*outputs*/, size_t /*count*/, OrtStatus* /*status*/) {
      static_cast<std::promise<void>*>(promise)->set_value();
    };
    session_.RunAsync(options, &kInput, &value, 1, &kOutput, &output, 1, finish, &done);
    answer.wait();
    sum_ += *output.GetTensorMutableData<float>();
  }

  void run_on_threads(int runs) {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < runs; ++i) run(64);
      });
    }
  }

  void load_on_threads(const std::string& path) {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (int made = 0; made < 10; ++made) {
          const whereran::Stage stage("request");
          Ort::Session session(env_, path.c_str(), options_.Clone());
          for (int64_t rows = 1; rows <= 20; ++rows) {
            const Ort::Value value = input(rows);
            session.Run({}, &kInput, &value, 1, &kOutput, 1);
          }
        }
      });
    }
  }

  void run_in_child() {
    if (fork() == 0) _exit(run(1) == 0 ? 1 : 0);
    wait(nullptr);
  }

  static void rest_in_stage(const std::string& name) {
    const whereran::Stage stage(name.c_str());
    usleep(50'000);
  }

  const OrtApi& api_ = Ort::GetApi();
  Ort::Env env_{ORT_LOGGING_LEVEL_ERROR};
  Ort::SessionOptions options_ = Ort::SessionOptions().SetIntraOpNumThreads(2).Clone();
  Ort::Session session_{nullptr};
  bool has_webgpu_ = false;
  double sum_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  constexpr uint32_t kOldestApi = 16;
  Ort::InitApi(ORT_FUNCTION(OrtGetApiBase)()->GetApi(kOldestApi));
  Application application;
  for (const std::string word : std::vector<const char*>(argv + 1, argv + argc)) {
    const size_t equals = word.find('=');
    application.take(word.substr(0, equals), word.substr(equals + 1));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "application: " << error.what() << '\n';
  return 9;
}
