// bare_cuda LIBRARY MODEL: makes one CUDA session over the stand-ins, and nothing else.

#include <dlfcn.h>

#include <cstdlib>
#include <iostream>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "config/options.hpp"
#include "os/file.hpp"
#include "worker/ort/session.hpp"
#include "worker/standin/standins.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  void* library = dlopen(arguments.at(1).c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  whereran::worker::standin::load_for(whereran::os::parent_folder(arguments[1]) + "/libonnxruntime_providers_cuda.so",
                                      86);
  Ort::InitApi(reinterpret_cast<const OrtApiBase* (*)()>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION));
  const Ort::Env env(ORT_LOGGING_LEVEL_ERROR);
  Ort::SessionOptions options;
  options.AppendExecutionProvider_CUDA({});
  const Ort::Session session(env, arguments.at(2).c_str(), options);
  // As whereran's worker does, it leaves without tearing ORT down.
  std::_Exit(0);
} catch (const std::exception& error) {
  std::cerr << "bare_cuda: " << error.what() << '\n';
  return 1;
}
