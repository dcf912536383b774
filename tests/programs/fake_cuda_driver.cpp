// The part of libcuda that whereran asks. It has two devices, and a context on the second.

#include <cstdio>

extern "C" {

int cuDriverGetVersion(int* version) {
  *version = 12080;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 2;
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = 100 + index;
  return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = device == 101 ? 1 : 0;
  return 0;
}

int cuDeviceGetName(char* name, int size, int device) {
  return std::snprintf(name, static_cast<size_t>(size), "Fake card %d", device) < 0 ? 1 : 0;
}
}
