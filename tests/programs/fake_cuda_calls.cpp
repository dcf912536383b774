// Preloaded, this answers the calls with which the CUDA provider's libraries would reach a GPU. The libraries are still
// found and loaded by the real loader. Device memory is host memory, and no kernel runs.
//
// With $FAKE_REVOKED, opening one of NVIDIA's device nodes fails as it does under a cgroup's device filter.
// With $FAKE_NO_KERNEL_IMAGE, a launch fails as it does on a GPU for which there is no code.

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

void* real_dlsym(void* library, const char* name) {
  static auto* const real = reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return real(library, name);
}

template <typename... Args>
int call_driver(const char* name, Args... arguments) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver == nullptr ? 35 : reinterpret_cast<int (*)(Args...)>(real_dlsym(driver, name))(arguments...);
}

bool has_launched = false;

int succeed() { return 0; }

int make_handle(void** handle) {
  *handle = std::calloc(1, 64);
  return 0;
}

}  // namespace

#define SUCCEEDS(name) \
  int name() { return succeed(); }
#define MAKES_HANDLE(name) \
  int name(void** handle) { return make_handle(handle); }

extern "C" {

int cudaSetDevice(int index) {
  int version = 0;
  if (const int status = call_driver("cuInit", 0U); status != 0) return status;
  call_driver("cuDriverGetVersion", &version);
  if (version < 13000 && dlopen("libcudart.so.13", RTLD_LAZY | RTLD_NOLOAD) != nullptr) return 35;
  return call_driver("cuDevicePrimaryCtxRetain", nullptr, 100 + index);
}

const char* cudaGetErrorString(int status) {
  return status == 35 ? "CUDA driver version is insufficient for CUDA runtime version" : "fake error";
}

int cudaGetDevice(int* index) { return *index = 0; }

int cudaGetDeviceCount(int* count) {
  *count = 2;
  return call_driver("cuInit", 0U);
}

/// Every limit reads as 8, which is a valid compute capability too. The struct starts with a name and a UUID.
int cudaGetDeviceProperties(int* properties) {
  constexpr int kIntegers = 250;
  for (int i = 0; i < kIntegers; ++i) properties[i] = i < 64 ? 0 : 8;
  return 0;
}

int cudaGetDeviceProperties_v2(int* properties) { return cudaGetDeviceProperties(properties); }

int cudaMemGetInfo(size_t* available, size_t* total) {
  *available = *total = size_t{8} << 30U;
  return 0;
}

int cudaMalloc(void** memory, size_t size) { return posix_memalign(memory, 256, size); }
int cudaMallocHost(void** memory, size_t size) { return cudaMalloc(memory, size); }

int cudaMemcpy(void* to, const void* from, size_t size) {
  std::memmove(to, from, size);
  return 0;
}

int cudaMemcpyAsync(void* to, const void* from, size_t size) { return cudaMemcpy(to, from, size); }

/// A failure here makes the caller skip the launch.
int __cudaPushCallConfiguration() {
  has_launched = true;
  return 1;
}

int cudaGetLastError() { return has_launched && std::getenv("FAKE_NO_KERNEL_IMAGE") != nullptr ? 209 : 0; }

MAKES_HANDLE(cudaStreamCreateWithFlags)
MAKES_HANDLE(cudaEventCreateWithFlags)
MAKES_HANDLE(cublasCreate_v2)
MAKES_HANDLE(cublasLtCreate)
MAKES_HANDLE(cudnnCreate)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventDestroy)

SUCCEEDS(cudaFree)
SUCCEEDS(cudaFreeHost)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasLtDestroy)
SUCCEEDS(cudnnSetStream)
SUCCEEDS(cudnnDestroy)

/// From 1.28 on, ORT looks cuDNN's functions up by name.
void* dlsym(void* __restrict __handle, const char* __restrict __name) noexcept {
  void* own = std::string_view(__name).starts_with("cudnn") ? real_dlsym(RTLD_DEFAULT, __name) : nullptr;
  return own != nullptr ? own : real_dlsym(__handle, __name);
}

int open(const char* path, int flags, unsigned mode) {
  if (std::string_view(path).starts_with("/dev/nvidia") && std::getenv("FAKE_REVOKED") != nullptr) {
    errno = EPERM;
    return -1;
  }
  constexpr int kWorkingFolder = -100;
  return static_cast<int>(syscall(SYS_openat, kWorkingFolder, path, flags, mode));
}
}
