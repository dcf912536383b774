// NVML with two GPUs. The first is busy for $FAKE_NVML_BUSY percent of the time, has the name $FAKE_NVML_NAME, and
// slows for the bits in $FAKE_NVML_REASONS. The second, as under MIG, says little. With $FAKE_NVML_CRASH it dies as it
// starts.

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

extern "C" {

int nvmlInit_v2() { return std::getenv("FAKE_NVML_CRASH") != nullptr ? std::raise(SIGSEGV) : 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 2;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t* device) {
  *device = index + 1;
  return 0;
}

int nvmlDeviceGetName(uintptr_t device, char* name, unsigned size) {
  const char* given = std::getenv("FAKE_NVML_NAME");
  return std::snprintf(name, size, "%s", device == 1 && given != nullptr ? given : "Fake card") > 0 ? 0 : 1;
}

int nvmlDeviceGetClockInfo(uintptr_t /*device*/, int clock, unsigned* megahertz) {
  *megahertz = clock == 1 ? 1200 : 5;
  return 0;
}

int nvmlDeviceGetPowerUsage(uintptr_t /*device*/, unsigned* milliwatts) {
  *milliwatts = 70'000;
  return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(uintptr_t /*device*/, uint64_t* bits) {
  const char* given = std::getenv("FAKE_NVML_REASONS");
  *bits = given != nullptr ? std::strtoul(given, nullptr, 0) : 1;
  return 0;
}

int nvmlDeviceGetUtilizationRates(uintptr_t device, unsigned* gpu_and_memory) {
  constexpr int kNotSupported = 3;
  const char* busy = std::getenv("FAKE_NVML_BUSY");
  if (device == 2 || busy == nullptr) return kNotSupported;
  gpu_and_memory[0] = std::strtoul(busy, nullptr, 10);
  gpu_and_memory[1] = 99;
  return 0;
}

/// The first GPU's driver reserves 500 bytes, which this call counts as used.
int nvmlDeviceGetMemoryInfo(uintptr_t device, uint64_t* total_free_and_used) {
  const uint64_t reserved = device == 1 ? 500 : 0;
  total_free_and_used[0] = 8000 + reserved;
  total_free_and_used[1] = 5000;
  total_free_and_used[2] = 3000 + reserved;
  return 0;
}

struct MemoryWithReserved {
  unsigned version;
  uint64_t total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(uintptr_t device, MemoryWithReserved* memory) {
  constexpr int kNotSupported = 3;
  constexpr int kVersionMismatch = 25;
  if (device == 2) return kNotSupported;
  if (memory->version != 0x02000028) return kVersionMismatch;
  *memory = {memory->version, 8500, 500, 5000, 3000};
  return 0;
}
}
