// The plainest timing of a model with one float input "x" and one output "y", on the CPU. It shares no code with
// whereran.
//
//   latency LIBRARY MODEL ELEMENTS SECONDS    prints the median run's nanoseconds

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

int main(int argc, char** argv) try {
  using Clock = std::chrono::steady_clock;
  const std::vector<std::string> arguments(argv, argv + argc);
  void* library = dlopen(arguments.at(1).c_str(), RTLD_NOW);
  const OrtApi* api =
      reinterpret_cast<const OrtApiBase* (*)()>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION);
  Ort::InitApi(api);
  const Ort::Env env(ORT_LOGGING_LEVEL_WARNING);
  const Ort::Session session(env, arguments.at(2).c_str(), Ort::SessionOptions());
  const std::array<int64_t, 2> dims{1, std::stoll(arguments.at(3))};
  auto input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), dims.data(), dims.size());
  std::fill_n(input.GetTensorMutableData<float>(), dims[1], 0.5F);

  const char* x = "x";
  const char* y = "y";
  const OrtValue* in = input;
  std::vector<Clock::duration> times;
  for (const auto end = Clock::now() + std::chrono::duration<double>(std::stod(arguments.at(4))); Clock::now() < end;) {
    OrtValue* out = nullptr;
    const auto start = Clock::now();
    OrtStatus* status = api->Run(session, nullptr, &x, &in, 1, &y, 1, &out);
    api->ReleaseValue(out);
    times.push_back(Clock::now() - start);
    Ort::ThrowOnError(status);
  }
  std::ranges::sort(times);
  std::cout << std::chrono::nanoseconds(times.at(times.size() / 2)).count() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "latency: " << error.what() << '\n';
  return 1;
}
