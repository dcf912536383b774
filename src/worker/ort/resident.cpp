#include "worker/ort/resident.hpp"

#include "worker/ort/binding.hpp"

namespace whereran::worker::inline ort {
namespace {

std::unexpected<OrtError> refusal(std::string message) {
  return std::unexpected(OrtError{.message = std::move(message)});
}

}  // namespace

ResidentRun::ResidentRun(const Ort& ort, const Session& session)
    : ort_(&ort),
      session_(&session),
      binding_(nullptr, ort.api().ReleaseIoBinding),
      on_device_(nullptr, ort.api().ReleaseValue),
      on_host_(nullptr, ort.api().ReleaseValue) {
  ort.must(ort.api().CreateIoBinding(session.handle(), std::out_ptr(binding_)));
}

OrtResult<ResidentRun> ResidentRun::bind(const Ort& ort, const Session& session, const Feed& feed,
                                         const ProviderChoice& provider) {
  const OrtApi& api = ort.api();
  std::vector<const OrtMemoryInfo*> places = output_places(ort, session);
  OrtHandle<OrtMemoryInfo> cuda(nullptr, api.ReleaseMemoryInfo);
  if (places.empty()) {
    if (!uses_cuda_memory(provider.id)) return refusal("that needs ONNX Runtime 1.23 or later");
    ort.must(api.CreateMemoryInfo("Cuda", OrtDeviceAllocator, device_index(provider), OrtMemTypeDefault,
                                  std::out_ptr(cuda)));
    places.assign(session.output_names().size(), cuda.get());
  }
  if (std::ranges::none_of(places, [&](const OrtMemoryInfo* place) { return is_on_device(ort, place); }))
    return refusal("no output is made in a device's memory");
  ResidentRun resident(ort, session);
  OrtIoBinding* binding = resident.binding_.get();
  OrtResult<void> done;
  for (size_t i = 0; done && i < feed.names().size(); ++i)
    done = ort.result_of(api.BindInput(binding, feed.names()[i], feed.values()[i]));
  for (size_t i = 0; done && i < places.size(); ++i) {
    done = places[i] == nullptr ? refusal("an output has no place")
                                : ort.result_of(api.BindOutputToDevice(binding, session.output_names()[i], places[i]));
  }
  if (done) done = ort.result_of(api.SynchronizeBoundInputs(binding));
  if (done) done = resident.run();
  if (done && provider.descriptor().memory == Memory::Queued) done = resident.prepare_read_back();
  if (done) done = resident.run();
  if (!done) return std::unexpected(done.error());
  return resident;
}

OrtResult<void> ResidentRun::prepare_read_back() {
  const OrtApi& api = ort_->api();
  OrtValue** values = nullptr;
  size_t count = 0;
  ort_->must(api.GetBoundOutputValues(binding_.get(), ort_->allocator(), &values, &count));
  for (size_t i = 0; i < count; ++i) outputs_.emplace_back(values[i], api.ReleaseValue);
  ort_->must(api.AllocatorFree(ort_->allocator(), static_cast<void*>(values)));
  // The device works through its queue in order, and all of it is submitted by the end of a run.
  for (const auto& output : outputs_) {
    const OrtMemoryInfo* place = nullptr;
    size_t bytes = 0;
    void* data = nullptr;
    if (!ort_->result_of(api.GetTensorSizeInBytes(output.get(), &bytes)) || bytes == 0) continue;
    ort_->must(api.GetTensorMemoryInfo(output.get(), &place));
    if (!is_on_device(*ort_, place)) continue;
    const int64_t one = 1;
    constexpr auto kByte = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    ort_->must(api.GetTensorMutableData(output.get(), &data));
    ort_->must(api.CreateTensorAsOrtValue(ort_->allocator(), &one, 1, kByte, std::out_ptr(on_host_)));
    return ort_->result_of(
        api.CreateTensorWithDataAsOrtValue(place, data, bytes, &one, 1, kByte, std::out_ptr(on_device_)));
  }
  return refusal("no output on the device can be read back");
}

OrtResult<void> ResidentRun::run() const {
  const OrtApi& api = ort_->api();
  auto done = ort_->result_of(api.RunWithBinding(session_->handle(), session_->run_options(), binding_.get()));
  if (!done) return done;
  if (!on_device_) return ort_->result_of(api.SynchronizeBoundOutputs(binding_.get()));
  const OrtValue* from = on_device_.get();
  OrtValue* to = on_host_.get();
  return ort_->result_of(api.CopyTensors(ort_->env(), &from, &to, nullptr, 1));
}

std::optional<Arena> arena_of(const Ort& ort, const Session& session) {
  const OrtApi& api = ort.api();
  std::vector<const OrtMemoryInfo*> places = output_places(ort, session);
  std::erase(places, nullptr);
  if (places.empty()) return std::nullopt;
  const auto on_device =
      std::ranges::find_if(places, [&](const OrtMemoryInfo* place) { return is_on_device(ort, place); });
  const OrtMemoryInfo* place = on_device != places.end() ? *on_device : places[0];
  OrtHandle<OrtAllocator> allocator(nullptr, api.ReleaseAllocator);
  OrtHandle<OrtKeyValuePairs> statistics(nullptr, api.ReleaseKeyValuePairs);
  if (!ort.result_of(api.CreateAllocator(session.handle(), place, std::out_ptr(allocator))) ||
      !ort.result_of(api.AllocatorGetStats(allocator.get(), std::out_ptr(statistics))))
    return std::nullopt;
  const auto number = [&](const char* key) {
    const char* text = api.GetKeyValue(statistics.get(), key);
    return static_cast<uint64_t>(std::max<int64_t>(parse_integer(text == nullptr ? "" : text).value_or(0), 0));
  };
  const char* name = nullptr;
  ort.must(api.MemoryInfoGetName(place, &name));
  if (number("TotalAllocated") == 0) return std::nullopt;
  return Arena{name, number("MaxInUse"), number("TotalAllocated"), number("NumArenaExtensions")};
}

}  // namespace whereran::worker::inline ort
