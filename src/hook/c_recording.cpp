// For `watch --record`: a second layer around the C API's runs, outside the one that times them.

#include <map>
#include <memory>
#include <vector>

#include "hook/c_values.hpp"

namespace whereran::hook {
namespace {

using Texts = const char* const*;
using Values = const OrtValue* const*;

/// A run's inputs are copied before it, because it may write to them.
struct RecordedRun {
  Session& session;
  Offer offer;
  CopiedValues values;

  void send() const {
    values.trouble ? report_unrecorded(session, *values.trouble)
                   : send_values(session, offer, values.layout, values.bytes);
  }
};

/// Null unless the watcher wants this run.
std::unique_ptr<RecordedRun> begin_recording(Runtime& runtime, const OrtSession* address, Texts names, Values inputs,
                                             size_t count) {
  Session* session = followed_session(runtime, address);
  if (session == nullptr || names == nullptr || inputs == nullptr || std::count(names, names + count, nullptr) > 0)
    return nullptr;
  Offer offer;
  for (size_t i = 0; i < count; ++i) add_to_offer(runtime, inputs[i], offer);
  if (!wants_values(*session, offer)) return nullptr;
  auto recorded = std::make_unique<RecordedRun>(*session, offer);
  for (size_t i = 0; i < count; ++i) recorded->values.add(runtime, "input", names[i], inputs[i]);
  return recorded;
}

OrtStatus* run_and_record(Runtime& runtime, OrtSession* address, const OrtRunOptions* options, Texts names,
                          Values inputs, size_t count, Texts output_names, size_t output_count, OrtValue** outputs) {
  const auto recorded = begin_recording(runtime, address, names, inputs, count);
  OrtStatus* status = runtime.timed.Run(address, options, names, inputs, count, output_names, output_count, outputs);
  if (!recorded || status != nullptr) return status;
  for (size_t i = 0; i < output_count; ++i) recorded->values.add(runtime, "output", output_names[i], outputs[i]);
  recorded->send();
  return nullptr;
}

struct RecordedAsyncRun {
  const Runtime& runtime;
  std::unique_ptr<RecordedRun> run;
  std::vector<std::string> output_names;
  RunAsyncCallbackFn callback;
  void* data;

  static void finish(void* self, OrtValue** outputs, size_t count, OrtStatus* status) {
    const std::unique_ptr<RecordedAsyncRun> own(static_cast<RecordedAsyncRun*>(self));
    for (size_t i = 0; status == nullptr && i < std::min(count, own->output_names.size()); ++i)
      own->run->values.add(own->runtime, "output", own->output_names[i], outputs[i]);
    if (status == nullptr) own->run->send();
    own->callback(own->data, outputs, count, status);
  }
};

OrtStatus* run_async_and_record(Runtime& runtime, OrtSession* address, const OrtRunOptions* options, Texts names,
                                Values inputs, size_t count, Texts output_names, size_t output_count,
                                OrtValue** outputs, RunAsyncCallbackFn callback, void* data) {
  const auto call = [&](RunAsyncCallbackFn finish, void* state) {
    return runtime.timed.RunAsync(address, options, names, inputs, count, output_names, output_count, outputs, finish,
                                  state);
  };
  const bool are_named = output_names != nullptr && std::count(output_names, output_names + output_count, nullptr) == 0;
  auto recorded = are_named ? begin_recording(runtime, address, names, inputs, count) : nullptr;
  if (!recorded) return call(callback, data);
  auto* pending =
      new RecordedAsyncRun{runtime, std::move(recorded), {output_names, output_names + output_count}, callback, data};
  OrtStatus* status = call(RecordedAsyncRun::finish, pending);
  if (status != nullptr) delete pending;
  return status;
}

/// What an IO binding has been given. ORT cannot be asked for that, and the application may release its own handles.
struct BoundInputs {
  const OrtSession* session = nullptr;
  /// The inputs that ORT reads when it runs are kept alive as the outputs of a binding of the hook's own.
  OrtIoBinding* keeper = nullptr;
  /// Those that ORT copied to a device as they were bound. The application may have reused their memory since.
  std::map<std::string, std::pair<Offer, CopiedValues>, std::less<>> copied;
};

std::map<const OrtIoBinding*, BoundInputs>& bindings() {
  static auto& known = *new std::map<const OrtIoBinding*, BoundInputs>;
  return known;
}

/// Only one thread at a time may use a binding, so the entry needs no lock of its own.
BoundInputs* inputs_of(const OrtIoBinding* binding) {
  const auto lock = lock_tables();
  const auto known = bindings().find(binding);
  return known == bindings().end() ? nullptr : &known->second;
}

OrtStatus* create_binding(Runtime& runtime, OrtSession* address, OrtIoBinding** out) {
  OrtStatus* status = runtime.api->CreateIoBinding(address, out);
  OrtIoBinding* keeper = nullptr;
  if (status != nullptr || !worked(runtime, runtime.api->CreateIoBinding(address, &keeper))) return status;
  const auto lock = lock_tables();
  bindings()[*out] = {address, keeper};
  return nullptr;
}

bool is_read_on_a_device(Runtime& runtime, const OrtSession* address, const char* name) {
  const Session* session = followed_session(runtime, address);
  const auto place = input_position(runtime, address, name);
  size_t count = 0;
  if (session == nullptr || !has_accelerator(*session)) return false;
  if (runtime.minor < 23 || !place || !worked(runtime, runtime.api->SessionGetInputCount(address, &count))) return true;
  std::vector<const OrtMemoryInfo*> memories(count);
  OrtMemoryInfoDeviceType device = OrtMemoryInfoDeviceType_GPU;
  if (worked(runtime, runtime.api->SessionGetMemoryInfoForInputs(address, memories.data(), count)) &&
      memories[*place] != nullptr)
    runtime.api->MemoryInfoGetDeviceType(memories[*place], &device);
  return device != OrtMemoryInfoDeviceType_CPU;
}

OrtStatus* bind_and_keep(Runtime& runtime, OrtIoBinding* binding, const char* name, const OrtValue* value) {
  OrtStatus* status = runtime.timed.BindInput(binding, name, value);
  BoundInputs* inputs = status == nullptr ? inputs_of(binding) : nullptr;
  if (inputs == nullptr) return status;
  inputs->copied.erase(name);
  if (is_host_tensor(runtime, value) && is_read_on_a_device(runtime, inputs->session, name)) {
    auto& [offer, values] = inputs->copied[name];
    add_to_offer(runtime, value, offer);
    values.add(runtime, "input", name, value);
  } else {
    worked(runtime, runtime.api->BindOutput(inputs->keeper, name, value));
  }
  return nullptr;
}

void clear_inputs(Runtime& runtime, OrtIoBinding* binding) {
  runtime.api->ClearBoundInputs(binding);
  if (BoundInputs* inputs = inputs_of(binding)) {
    inputs->copied.clear();
    runtime.api->ClearBoundOutputs(inputs->keeper);
  }
}

void forget_binding(Runtime& runtime, OrtIoBinding* binding) {
  if (const BoundInputs* inputs = inputs_of(binding)) runtime.api->ReleaseIoBinding(inputs->keeper);
  {
    const auto lock = lock_tables();
    bindings().erase(binding);
  }
  runtime.timed.ReleaseIoBinding(binding);
}

void for_each_output(const Runtime& runtime, const OrtIoBinding* binding, const auto& visit) {
  const OrtApi& api = *runtime.api;
  OrtAllocator* allocator = nullptr;
  char* names = nullptr;
  size_t* lengths = nullptr;
  OrtValue** values = nullptr;
  size_t count = 0;
  if (!worked(runtime, api.GetAllocatorWithDefaultOptions(&allocator)) ||
      !worked(runtime, api.GetBoundOutputNames(binding, allocator, &names, &lengths, &count)) || count == 0)
    return;
  if (worked(runtime, api.GetBoundOutputValues(binding, allocator, &values, &count))) {
    for (size_t i = 0, start = 0; i < count; start += lengths[i++]) {
      visit(std::string_view(names + start, lengths[i]), values[i]);
      api.ReleaseValue(values[i]);
    }
    allocator->Free(allocator, static_cast<void*>(values));
  }
  allocator->Free(allocator, names);
  allocator->Free(allocator, lengths);
}

OrtStatus* run_bound_and_record(Runtime& runtime, OrtSession* address, const OrtRunOptions* options,
                                const OrtIoBinding* binding) {
  const BoundInputs* inputs = inputs_of(binding);
  Session* session = inputs != nullptr ? followed_session(runtime, address) : nullptr;
  if (session == nullptr) return runtime.timed.RunWithBinding(address, options, binding);
  RecordedRun run{*session};
  const auto for_each_kept = [&](const auto& visit) {
    for_each_output(runtime, inputs->keeper, [&](std::string_view name, const OrtValue* value) {
      if (!inputs->copied.contains(name)) visit(name, value);
    });
  };
  for_each_kept([&](std::string_view /*name*/, const OrtValue* value) { add_to_offer(runtime, value, run.offer); });
  for (const auto& [name, copy] : inputs->copied)
    run.offer = {run.offer.shapes_hash + copy.first.shapes_hash, run.offer.elements + copy.first.elements};
  if (!wants_values(*session, run.offer)) return runtime.timed.RunWithBinding(address, options, binding);
  for_each_kept([&](std::string_view name, const OrtValue* value) { run.values.add(runtime, "input", name, value); });
  for (const auto& [name, copy] : inputs->copied) run.values.append(copy.second);
  OrtStatus* status = runtime.timed.RunWithBinding(address, options, binding);
  if (status != nullptr) return status;
  for_each_output(runtime, binding, [&](std::string_view name, const OrtValue* value) {
    run.values.add(runtime, "output", name, value);
  });
  run.send();
  return nullptr;
}

}  // namespace

void wrap_recording(size_t slot) {
  Runtime& runtime = runtime_at(slot);
  OrtApi& api = runtime.wrapped();
  runtime.timed = api;
  api.Run = bound<run_and_record>(slot);
  api.RunAsync = bound<run_async_and_record>(slot);
  api.CreateIoBinding = bound<create_binding>(slot);
  api.BindInput = bound<bind_and_keep>(slot);
  api.ClearBoundInputs = bound<clear_inputs>(slot);
  api.ReleaseIoBinding = bound<forget_binding>(slot);
  api.RunWithBinding = bound<run_bound_and_record>(slot);
}

}  // namespace whereran::hook
