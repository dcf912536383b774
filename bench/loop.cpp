// Runs a model of one float in and one out, on the CPU. It shares no code with whereran.
//
//   loop LIBRARY MODEL RUNS           prints the nanoseconds of a run, its peak memory in kB, and its parent's
//   loop LIBRARY MODEL RUNS ROUNDS    prints the nanoseconds of a run through the table that dlsym leads to, which
//                                     `watch` wraps, and through ORT's own, for each round

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <string>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace {

using Entry = const OrtApiBase* (*)();

std::string peak_memory(pid_t pid) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return word;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  void* library = dlopen(arguments.at(1).c_str(), RTLD_NOW);
  const OrtApiBase* base = reinterpret_cast<Entry>(dlsym(library, "OrtGetApiBase"))();
  const std::string version = std::string("VERS_") + base->GetVersionString();
  const OrtApi* own =
      reinterpret_cast<Entry>(dlvsym(library, "OrtGetApiBase", version.c_str()))()->GetApi(ORT_API_VERSION);
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  const Ort::Env env(ORT_LOGGING_LEVEL_ERROR);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  using Append = OrtStatus* (*)(OrtSessionOptions*, int);
  Ort::ThrowOnError(
      reinterpret_cast<Append>(dlsym(library, "OrtSessionOptionsAppendExecutionProvider_CPU"))(options, 1));
  const Ort::Session session(env, arguments.at(2).c_str(), options);
  const int64_t size = 1;
  const auto input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), &size, 1);
  const auto output = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), &size, 1);

  const int runs = std::stoi(arguments.at(3));
  const auto time = [&](const OrtApi& api) {
    const char* x = "x";
    const char* y = "y";
    const OrtValue* in = input;
    OrtValue* out = output;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < runs; ++i) Ort::ThrowOnError(api.Run(session, nullptr, &x, &in, 1, &y, 1, &out));
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / runs;
  };
  if (argc == 4)
    std::cout << time(Ort::GetApi()) << ' ' << peak_memory(getpid()) << ' ' << peak_memory(getppid()) << '\n';
  for (int round = argc > 4 ? std::stoi(arguments[4]) : 0; round > 0; --round) {
    const double wrapped = time(Ort::GetApi());
    std::cout << wrapped << ' ' << time(*own) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "loop: " << error.what() << '\n';
  return 1;
}
