#include "client/gpu_recorder.hpp"

#include "evidence/json/json.hpp"
#include "host/gpu_load.hpp"

namespace whereran::client {

void run_recorder(const std::string& file, int pid) {
  constexpr double kShortestPause = 100;
  const os::Descriptor output = os::create_file(file);
  host::GpuSampler sampler;
  // The pause grows, so that an hour takes a few thousand looks.
  for (const os::Stopwatch age;; os::sleep_ms(std::clamp(age.milliseconds() / 1000, kShortestPause, 500.0))) {
    const std::vector<GpuLoad> loads = sampler.sample({pid});
    if (!loads.empty() && !os::write_all(output.get(), serialize(loads) + "\n")) std::_Exit(0);
  }
}

GpuRecorder::GpuRecorder(int pid, const os::Context& context)
    : process_({.command = {context.executable, std::string(kRecorderArgument), scratch_.path() + "/looks",
                            std::to_string(pid)}}) {}

const std::vector<GpuLoad>& GpuRecorder::looks() {
  const std::string path = scratch_.path() + "/looks";
  if (os::file_size(path) <= bytes_read_) return looks_;
  const os::MappedFile file(path);
  const std::string_view text = file.bytes();
  for (size_t end = 0; (end = text.find('\n', bytes_read_)) != std::string_view::npos; bytes_read_ = end + 1) {
    for (GpuLoad& load : deserialize<std::vector<GpuLoad>>(text.substr(bytes_read_, end - bytes_read_)))
      looks_.push_back(std::move(load));
  }
  return looks_;
}

}  // namespace whereran::client
