// Wraps the C API's functions that make, run and release sessions.

#include <fcntl.h>

#include <atomic>
#include <memory>
#include <span>
#include <unordered_map>

#include "hook/runtimes.hpp"
#include "hook/sessions.hpp"
#include "os/descriptor.hpp"

namespace whereran::hook {
namespace {

using Texts = const char* const*;
using Values = const OrtValue* const*;

/// Null for a session that is not followed.
std::unordered_map<const OrtSession*, Session*>& sessions() {
  static auto& known = *new std::unordered_map<const OrtSession*, Session*>;
  return known;
}

/// Rises whenever an address may have changed its meaning. Threads that run one session then need no lock.
std::atomic<uint64_t> sessions_changed{1};

struct LastUsed {
  uint64_t changes;
  const OrtSession* address;
  Session* session;
};

thread_local LastUsed last_used;

void add_assignment(const Runtime& runtime, const OrtSession* session, Records& records) {
  const OrtApi& api = *runtime.api;
  const OrtEpAssignedSubgraph* const* groups = nullptr;
  size_t count = 0;
  if (runtime.minor < 24 || !worked(runtime, api.Session_GetEpGraphAssignmentInfo(session, &groups, &count))) return;
  Records assigned;
  for (size_t i = 0; i < count; ++i) {
    const char* provider = nullptr;
    const OrtEpAssignedNode* const* nodes = nullptr;
    size_t size = 0;
    if (!worked(runtime, api.EpAssignedSubgraph_GetEpName(groups[i], &provider)) ||
        !worked(runtime, api.EpAssignedSubgraph_GetNodes(groups[i], &nodes, &size))) {
      return;
    }
    assigned.add("group", provider);
    for (size_t j = 0; j < size; ++j) {
      const char* op = nullptr;
      const char* name = nullptr;
      if (!worked(runtime, api.EpAssignedNode_GetOperatorType(nodes[j], &op)) ||
          !worked(runtime, api.EpAssignedNode_GetName(nodes[j], &name))) {
        return;
      }
      assigned.add("node", op, name);
    }
  }
  records.append(assigned.bytes()).add("recorded");
}

void follow(const OrtSession* address, Session* session) {
  const auto lock = lock_tables();
  sessions()[address] = session;
  ++sessions_changed;
}

/// `path` or `bytes` is the model. `create` takes the options.
OrtStatus* creating(Runtime& runtime, const char* path, std::string_view bytes, const OrtSessionOptions* options,
                    OrtSession** out, const auto& create) {
  std::unique_ptr<OrtSessionOptions, void (*)(OrtSessionOptions*)> own(nullptr, runtime.api->ReleaseSessionOptions);
  if (options == nullptr && worked(runtime, runtime.wrapped().CreateSessionOptions(std::out_ptr(own))))
    options = own.get();
  // The path may lead to another file by the time that the load ends.
  const os::Descriptor opened(path != nullptr ? open(path, O_PATH | O_CLOEXEC) : -1);
  const uint64_t start = now();
  const uint64_t span = begin_span(Activity::Load);
  OrtStatus* status = create(options);
  end_span(Activity::Load, 0, span);
  Records records = describe(runtime);
  records.add("load-time", std::to_string(now() - start)).append(describe(options).bytes());
  if (path != nullptr) records.add("model", path);
  if (opened) records.add("opened", std::to_string(opened.get()));
  if (status != nullptr) {
    report_failure(records.add("error", runtime.api->GetErrorMessage(status)), bytes);
    return status;
  }
  add_assignment(runtime, *out, records);
  follow(*out, report_session(records, bytes));
  return nullptr;
}

OrtStatus* activate_adapter(Runtime& runtime, OrtRunOptions* options, const OrtLoraAdapter* adapter) {
  static std::atomic<bool> was_told = false;
  if (!was_told.exchange(true)) tell("loaded", Records().add("lora"));
  return runtime.api->RunOptionsAddActiveLoraAdapter(options, adapter);
}

std::string_view bytes_at(const void* data, size_t size) {
  return data == nullptr ? std::string_view() : std::string_view(static_cast<const char*>(data), size);
}

OrtStatus* from_file(Runtime& runtime, const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                     OrtSession** out) {
  return creating(runtime, path, {}, options, out,
                  [&](const auto* given) { return runtime.api->CreateSession(env, path, given, out); });
}

OrtStatus* from_bytes(Runtime& runtime, const OrtEnv* env, const void* data, size_t size,
                      const OrtSessionOptions* options, OrtSession** out) {
  return creating(runtime, nullptr, bytes_at(data, size), options, out,
                  [&](const auto* given) { return runtime.api->CreateSessionFromArray(env, data, size, given, out); });
}

OrtStatus* from_file_sharing(Runtime& runtime, const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                             OrtPrepackedWeightsContainer* weights, OrtSession** out) {
  return creating(runtime, path, {}, options, out, [&](const auto* given) {
    return runtime.api->CreateSessionWithPrepackedWeightsContainer(env, path, given, weights, out);
  });
}

OrtStatus* from_bytes_sharing(Runtime& runtime, const OrtEnv* env, const void* data, size_t size,
                              const OrtSessionOptions* options, OrtPrepackedWeightsContainer* weights,
                              OrtSession** out) {
  return creating(runtime, nullptr, bytes_at(data, size), options, out, [&](const auto* given) {
    return runtime.api->CreateSessionFromArrayWithPrepackedWeightsContainer(env, data, size, given, weights, out);
  });
}

void release(Runtime& runtime, OrtSession* address) {
  Session* session = nullptr;
  {
    const auto lock = lock_tables();
    if (const auto known = sessions().extract(address)) session = known.mapped();
    ++sessions_changed;
  }
  runtime.api->ReleaseSession(address);
  report_release(session);
}

/// One that the model editor or a model package made is reported here, as it first runs.
Session* find(Runtime& runtime, const OrtSession* address) {
  const uint64_t changes = sessions_changed;
  if (last_used.changes == changes && last_used.address == address) return last_used.session;
  {
    const auto lock = lock_tables();
    const auto [known, is_new] = sessions().try_emplace(address, nullptr);
    if (!is_new || address == nullptr) {
      last_used = {changes, address, known->second};
      return known->second;
    }
  }
  Records records = describe(runtime).add("policy", "unseen");
  add_assignment(runtime, address, records);
  Session* session = report_session(records, {});
  follow(address, session);
  return session;
}

/// Calls `visit` with each input's position and dimensions. Sequences and maps have none.
void for_each_shape(const Runtime& runtime, Values inputs, size_t count, const auto& visit) {
  const OrtApi& api = *runtime.api;
  for (size_t i = 0; i < count; ++i) {
    std::array<int64_t, 16> dims{};
    size_t rank = 0;
    int is_tensor = 0;
    OrtTensorTypeAndShapeInfo* info = nullptr;
    if (inputs[i] == nullptr || !worked(runtime, api.IsTensor(inputs[i], &is_tensor)) || is_tensor == 0 ||
        !worked(runtime, api.GetTensorTypeAndShape(inputs[i], &info))) {
      continue;
    }
    if (worked(runtime, api.GetDimensionsCount(info, &rank)) && rank <= dims.size() &&
        worked(runtime, api.GetDimensions(info, dims.data(), rank))) {
      visit(i, std::span(dims.data(), rank));
    }
    api.ReleaseTensorTypeAndShapeInfo(info);
  }
}

/// A client of the application may have chosen any other name.
bool is_input(const Runtime& runtime, const OrtSession* address, const char* name) {
  const OrtApi& api = *runtime.api;
  OrtAllocator* allocator = nullptr;
  size_t count = 0;
  if (name == nullptr || !worked(runtime, api.GetAllocatorWithDefaultOptions(&allocator)) ||
      !worked(runtime, api.SessionGetInputCount(address, &count)))
    return false;
  bool is_found = false;
  for (size_t i = 0; i < count && !is_found; ++i) {
    char* own = nullptr;
    if (!worked(runtime, api.SessionGetInputName(address, i, allocator, &own))) return false;
    is_found = std::string_view(own) == name;
    allocator->Free(allocator, own);
  }
  return is_found;
}

bool is_in_host_memory(const Runtime& runtime, const OrtValue* tensor) {
  const OrtMemoryInfo* memory = nullptr;
  OrtMemoryInfoDeviceType device = OrtMemoryInfoDeviceType_GPU;
  if (worked(runtime, runtime.api->GetTensorMemoryInfo(tensor, &memory)))
    runtime.api->MemoryInfoGetDeviceType(memory, &device);
  return device == OrtMemoryInfoDeviceType_CPU;
}

void look_at_shapes(const Runtime& runtime, const OrtSession* address, Session& session, Texts names, Values inputs,
                    size_t count) {
  if (names == nullptr || inputs == nullptr || !wants_shapes(session)) return;
  uint64_t hash = kEmptyHash;
  for_each_shape(runtime, inputs, count, [&](size_t /*input*/, std::span<int64_t> dims) {
    for (const int64_t size : dims) hash = mixed(hash, static_cast<uint64_t>(size));
    hash = mixed(hash, UINT64_MAX);
  });
  if (!has_new_shapes(session, hash)) return;
  Records records;
  for_each_shape(runtime, inputs, count, [&](size_t input, std::span<int64_t> dims) {
    std::string shape;
    for (const int64_t size : dims) shape += (shape.empty() ? "" : "x") + std::to_string(size);
    if (is_input(runtime, address, names[input])) records.add("input", names[input], shape);
    if (is_in_host_memory(runtime, inputs[input])) records.add("host", "", "");
  });
  report_shapes(session, records);
}

const char* error_of(const Runtime& runtime, const OrtStatus* status) {
  return status == nullptr ? nullptr : runtime.api->GetErrorMessage(status);
}

OrtStatus* running(const Runtime& runtime, Session* session, const auto& call) {
  if (session == nullptr) return call();
  const uint64_t start = begin_run(*session, Activity::Run);
  OrtStatus* status = call();
  end_run(*session, Activity::Run, start, error_of(runtime, status));
  return status;
}

OrtStatus* run(Runtime& runtime, OrtSession* address, const OrtRunOptions* options, Texts names, Values inputs,
               size_t count, Texts output_names, size_t output_count, OrtValue** outputs) {
  Session* session = find(runtime, address);
  if (session != nullptr) look_at_shapes(runtime, address, *session, names, inputs, count);
  return running(runtime, session, [&] {
    return runtime.api->Run(address, options, names, inputs, count, output_names, output_count, outputs);
  });
}

/// It holds the binding if that was given an input in the CPU's memory. A later binding may take the place.
std::atomic<const OrtIoBinding*>& host_mark_of(const OrtIoBinding* binding) {
  static std::array<std::atomic<const OrtIoBinding*>, 61> marks{};
  return marks.at(reinterpret_cast<uintptr_t>(binding) % marks.size());
}

OrtStatus* bind_input(Runtime& runtime, OrtIoBinding* binding, const char* name, const OrtValue* value) {
  OrtStatus* status = runtime.api->BindInput(binding, name, value);
  int is_tensor = 0;
  if (status == nullptr && worked(runtime, runtime.api->IsTensor(value, &is_tensor)) && is_tensor != 0 &&
      is_in_host_memory(runtime, value))
    host_mark_of(binding) = binding;
  return status;
}

void release_binding(Runtime& runtime, OrtIoBinding* binding) {
  const OrtIoBinding* marked = binding;
  host_mark_of(binding).compare_exchange_strong(marked, nullptr);
  runtime.api->ReleaseIoBinding(binding);
}

OrtStatus* run_bound(Runtime& runtime, OrtSession* address, const OrtRunOptions* options, const OrtIoBinding* binding) {
  Session* session = find(runtime, address);
  if (session != nullptr && binding != nullptr && host_mark_of(binding) == binding &&
      has_new_shapes(*session, kEmptyHash))
    report_shapes(*session, Records().add("host", "", ""));
  return running(runtime, session, [&] { return runtime.api->RunWithBinding(address, options, binding); });
}

struct AsyncRun {
  const Runtime& runtime;
  Session& session;
  uint64_t start;
  RunAsyncCallbackFn callback;
  void* data;
  /// ORT's queue orders the two threads already, but out of TSan's sight.
  std::atomic<bool> is_handed_over;

  static void finish(void* self, OrtValue** outputs, size_t count, OrtStatus* status) {
    const std::unique_ptr<AsyncRun> run(static_cast<AsyncRun*>(self));
    std::ignore = run->is_handed_over.load(std::memory_order_acquire);
    end_run(run->session, Activity::AsyncRun, run->start, error_of(run->runtime, status));
    run->callback(run->data, outputs, count, status);
  }
};

OrtStatus* run_async(Runtime& runtime, OrtSession* address, const OrtRunOptions* options, Texts names, Values inputs,
                     size_t count, Texts output_names, size_t output_count, OrtValue** outputs,
                     RunAsyncCallbackFn callback, void* data) {
  const auto call = [&](RunAsyncCallbackFn finish, void* state) {
    return runtime.api->RunAsync(address, options, names, inputs, count, output_names, output_count, outputs, finish,
                                 state);
  };
  Session* session = find(runtime, address);
  if (session == nullptr) return call(callback, data);
  look_at_shapes(runtime, address, *session, names, inputs, count);
  auto* pending = new AsyncRun{runtime, *session, begin_run(*session, Activity::AsyncRun), callback, data};
  pending->is_handed_over.store(true, std::memory_order_release);
  OrtStatus* status = call(AsyncRun::finish, pending);
  if (status != nullptr) {
    end_run(*session, Activity::AsyncRun, pending->start, error_of(runtime, status));
    delete pending;
  }
  return status;
}

}  // namespace

void wrap_sessions(size_t slot) {
  OrtApi& api = runtime_at(slot).wrapped();
  api.RunOptionsAddActiveLoraAdapter = bound<activate_adapter>(slot);
  api.CreateSession = bound<from_file>(slot);
  api.CreateSessionFromArray = bound<from_bytes>(slot);
  api.CreateSessionWithPrepackedWeightsContainer = bound<from_file_sharing>(slot);
  api.CreateSessionFromArrayWithPrepackedWeightsContainer = bound<from_bytes_sharing>(slot);
  api.ReleaseSession = bound<release>(slot);
  api.Run = bound<run>(slot);
  api.BindInput = bound<bind_input>(slot);
  api.ReleaseIoBinding = bound<release_binding>(slot);
  api.RunWithBinding = bound<run_bound>(slot);
  api.RunAsync = bound<run_async>(slot);
}

}  // namespace whereran::hook
