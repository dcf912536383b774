// The plainest greedy loop over a decoder with float32 logits and a key-value cache, on the CPU. It shares no code with
// whereran. The prompt is the tokens from 1 to PROMPT.
//
//   generate LIBRARY MODEL PROMPT TOKENS ROUNDS    prints the later tokens' median milliseconds, and then the tokens

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace {

using Clock = std::chrono::steady_clock;
using Numbers = std::vector<int64_t>;

Ort::Value row_of(const Numbers& numbers) {
  const std::array<int64_t, 2> dims{1, std::ssize(numbers)};
  auto value = Ort::Value::CreateTensor<int64_t>(Ort::AllocatorWithDefaultOptions(), dims.data(), dims.size());
  std::ranges::copy(numbers, value.GetTensorMutableData<int64_t>());
  return value;
}

Numbers counting(int64_t first, size_t count) {
  Numbers numbers(count);
  std::ranges::iota(numbers, first);
  return numbers;
}

/// The outputs are the logits, and then the caches in the order of their inputs.
Numbers generate(Ort::Session& session, Numbers fresh, int tokens, std::vector<Clock::duration>& times) {
  const std::vector<std::string> input_names = session.GetInputNames();
  const std::vector<std::string> output_names = session.GetOutputNames();
  std::vector<const char*> in;
  std::vector<const char*> out;
  std::vector<Ort::Value> inputs;
  for (const std::string& name : output_names) out.push_back(name.c_str());
  for (const std::string& name : input_names) {
    Numbers dims = session.GetInputTypeInfo(in.size()).GetTensorTypeAndShapeInfo().GetShape();
    std::ranges::replace(dims, -1, 0);
    dims.front() = 1;
    inputs.push_back(Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), dims.data(), dims.size()));
    in.push_back(name.c_str());
  }
  Numbers generated;
  for (size_t seen = 0; std::ssize(generated) < tokens;) {
    const auto start = Clock::now();
    for (size_t i = 0; i < in.size(); ++i) {
      if (input_names[i] == "input_ids") inputs[i] = row_of(fresh);
      if (input_names[i] == "attention_mask") inputs[i] = row_of(Numbers(seen + fresh.size(), 1));
      if (input_names[i] == "position_ids") inputs[i] = row_of(counting(static_cast<int64_t>(seen), fresh.size()));
    }
    auto outputs = session.Run(Ort::RunOptions(nullptr), in.data(), inputs.data(), in.size(), out.data(), out.size());
    const int64_t words = outputs[0].GetTensorTypeAndShapeInfo().GetShape().back();
    const float* last = outputs[0].GetTensorData<float>() + ((std::ssize(fresh) - 1) * words);
    seen += fresh.size();
    fresh = {generated.emplace_back(std::max_element(last, last + words) - last)};
    for (size_t i = 0, next = 1; i < in.size(); ++i) {
      if (input_names[i].starts_with("past")) inputs[i] = std::move(outputs.at(next++));
    }
    if (generated.size() > 1) times.push_back(Clock::now() - start);
  }
  return generated;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  void* library = dlopen(arguments.at(1).c_str(), RTLD_NOW);
  Ort::InitApi(reinterpret_cast<const OrtApiBase* (*)()>(dlsym(library, "OrtGetApiBase"))()->GetApi(ORT_API_VERSION));
  const Ort::Env env(ORT_LOGGING_LEVEL_WARNING);
  Ort::Session session(env, arguments.at(2).c_str(), Ort::SessionOptions());
  std::vector<Clock::duration> times;
  Numbers tokens;
  for (int round = 0; round <= std::stoi(arguments.at(5)); ++round) {
    // The first round is a warm-up.
    if (round == 1) times.clear();
    tokens = generate(session, counting(1, std::stoul(arguments.at(3))), std::stoi(arguments.at(4)), times);
  }
  std::ranges::sort(times);
  std::cout << std::chrono::duration<double, std::milli>(times.at(times.size() / 2)).count();
  for (const int64_t token : tokens) std::cout << ' ' << token;
  std::cout << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "generate: " << error.what() << '\n';
  return 1;
}
