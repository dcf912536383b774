// The least that an application does with ONNX Runtime. It shares no code with whereran, because it is the yardstick.
//
//   bare LIBRARY MODEL log                  make a WebGPU session, with ORT's verbose log on stderr
//   bare LIBRARY MODEL run RUNS CPU_RUNS    make a WebGPU session and then a CPU session, and run each
//
// Inputs are float32 or int64 tensors of ones. A dynamic dimension is 1 if it is the first, and else 16.

#include <dlfcn.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace {

Ort::Value ones(const Ort::ConstTensorTypeAndShapeInfo& info) {
  std::vector<int64_t> dims = info.GetShape();
  size_t count = 1;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] < 0) dims[axis] = axis == 0 ? 1 : 16;
    count *= static_cast<size_t>(dims[axis]);
  }
  auto value =
      Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), dims.data(), dims.size(), info.GetElementType());
  if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64) {
    std::fill_n(value.GetTensorMutableData<int64_t>(), count, 1);
  } else {
    std::fill_n(value.GetTensorMutableData<float>(), count, 1.0F);
  }
  return value;
}

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  for (const auto& name : names) pointers.push_back(name.c_str());
  return pointers;
}

void run(Ort::Session session, int times) {
  const std::vector<std::string> inputs = session.GetInputNames();
  const std::vector<std::string> outputs = session.GetOutputNames();
  std::vector<Ort::Value> values;
  for (size_t i = 0; i < inputs.size(); ++i)
    values.push_back(ones(session.GetInputTypeInfo(i).GetTensorTypeAndShapeInfo()));
  for (int i = 0; i < times; ++i) {
    session.Run({}, pointers_to(inputs).data(), values.data(), values.size(), pointers_to(outputs).data(),
                outputs.size());
  }
}

void act(const std::vector<std::string>& arguments) {
  void* library = dlopen(arguments.at(1).c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  Ort::InitApi(reinterpret_cast<const OrtApiBase* (*)()>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION));
  const char* model = arguments.at(2).c_str();
  const bool logs = arguments.at(3) == "log";
  const Ort::Env env(logs ? ORT_LOGGING_LEVEL_VERBOSE : ORT_LOGGING_LEVEL_ERROR);
  Ort::SessionOptions options;
  options.AppendExecutionProvider("WebGPU");
  Ort::Session session(env, model, options);
  if (!logs) {
    run(std::move(session), std::stoi(arguments.at(4)));
    run(Ort::Session(env, model, Ort::SessionOptions()), std::stoi(arguments.at(5)));
  }
  // As whereran's worker does, it leaves without tearing ORT down.
  std::_Exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  try {
    act({argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "bare: " << error.what() << '\n';
  }
  return 1;
}
