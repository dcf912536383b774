#include "host/gpu_load.hpp"

#include <set>

#include "os/file.hpp"

namespace whereran::host {
namespace {

std::optional<uint64_t> number_in(std::string_view text) {
  text = trim(text);
  const auto number = parse_integer(text.substr(0, text.find(' ')));
  if (!number || *number < 0) return std::nullopt;
  const unsigned shift = text.ends_with("KiB") ? 10 : (text.ends_with("MiB") ? 20 : 0);
  return static_cast<uint64_t>(*number) << shift;
}

Options read_fdinfo(const std::string& file) {
  Options fields;
  for (const auto& line : split(os::read_text(file, 16384).value_or(""), '\n')) {
    if (line.starts_with("drm-")) fields[line.substr(0, line.find(':'))] = trim(between(line, ":", "").value_or(""));
  }
  return fields;
}

// With the layouts of nvmlMemory_v2_t and nvmlMemory_t. What the driver reserves for itself is neither used nor usable,
// and only the later call tells it apart. Releases of nvml.h disagree on whether that call's `used` includes it.
void add_nvidia_memory(const os::DynamicLibrary& nvml, void* device, GpuLoad& load) {
  struct Memory {
    unsigned version;
    uint64_t total, reserved, free, used;
  };
  Memory memory{.version = sizeof(Memory) | (2U << 24U)};
  if (!nvml.succeeds("nvmlDeviceGetMemoryInfo_v2", device, &memory)) {
    std::array<uint64_t, 3> total_free_and_used{};
    if (!nvml.succeeds("nvmlDeviceGetMemoryInfo", device, total_free_and_used.data())) return;
    memory = {.total = total_free_and_used[0], .free = total_free_and_used[1]};
  }
  const uint64_t usable = memory.total - std::min(memory.reserved, memory.total);
  load.memory_total = usable;
  load.memory_used = usable - std::min(memory.free, usable);
}

// With the layout of nvmlPciInfo_t, and the numbers of NVML_CLOCK_SM and of the nvmlClocksEventReason bits.
void add_nvidia_state(const os::DynamicLibrary& nvml, void* device, GpuLoad& load) {
  constexpr int kSmClock = 1;
  struct {
    std::array<char, 16> legacy_id;
    unsigned domain, bus, device;
    std::array<char, 40> rest;
  } pci{};
  if (nvml.succeeds("nvmlDeviceGetPciInfo_v3", device, &pci))
    load.pci_address = fmt("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
  unsigned number = 0;
  if (nvml.succeeds("nvmlDeviceGetClockInfo", device, kSmClock, &number)) load.clock_mhz = number;
  if (nvml.succeeds("nvmlDeviceGetMaxClockInfo", device, kSmClock, &number)) load.top_clock_mhz = number;
  if (nvml.succeeds("nvmlDeviceGetPowerUsage", device, &number)) load.power_watts = number / 1000.0;
  uint64_t bits = 0;
  if (!nvml.succeeds("nvmlDeviceGetCurrentClocksEventReasons", device, &bits) &&
      !nvml.succeeds("nvmlDeviceGetCurrentClocksThrottleReasons", device, &bits))
    return;
  load.throttled_by.emplace();
  for (const auto& [mask, cause] :
       {std::pair{0x4U, "its power cap"}, {0x60U, "heat"}, {0x88U, "a hardware slowdown"}}) {
    if ((bits & mask) != 0) load.throttled_by->emplace_back(cause);
  }
}

// With the layout of nvmlProcessInfo_t. In a container, older drivers give the host's ids, so none may match.
void add_nvidia_processes(const os::DynamicLibrary& nvml, void* device, const std::vector<int>& pids, GpuLoad& load) {
  struct Process {
    unsigned pid;
    uint64_t memory;
    unsigned gpu_instance, compute_instance;
  };
  for (const char* function : {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    std::array<Process, 256> processes{};
    auto count = static_cast<unsigned>(processes.size());
    if (load.has_process || !nvml.succeeds(function, device, &count, processes.data())) continue;
    for (const Process& process : std::span(processes).first(std::min<size_t>(count, processes.size()))) {
      if (!has(pids, static_cast<int>(process.pid))) continue;
      load.has_process = true;
      if (process.memory != UINT64_MAX) load.process_memory = load.process_memory.value_or(0) + process.memory;
    }
  }
}

/// amdgpu's hwmon gives hertz and microwatts.
std::optional<double> millions_in(const std::string& device, const char* file) {
  const Strings paths = os::find_paths(device, fmt("hwmon/hwmon*/{}", file));
  if (paths.empty()) return std::nullopt;
  return number_in(os::read_text(paths[0], 64).value_or("")).transform([](uint64_t value) {
    return static_cast<double>(value) / 1e6;
  });
}

// With the layout of nvmlUtilization_t. Under MIG and WSL, utilisation is not supported.
void add_nvidia(const os::DynamicLibrary& nvml, const std::vector<int>& pids, std::vector<GpuLoad>& loads) {
  unsigned count = 0;
  if (!nvml.succeeds("nvmlDeviceGetCount_v2", &count)) return;
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (!nvml.succeeds("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
    std::array<char, 128> name{};
    std::array<unsigned, 2> gpu_and_memory{};
    std::ignore = nvml.call("nvmlDeviceGetName", device, name.data(), static_cast<unsigned>(name.size() - 1));
    GpuLoad& load = loads.emplace_back(std::to_string(index), name.data());
    if (nvml.succeeds("nvmlDeviceGetUtilizationRates", device, gpu_and_memory.data()))
      load.duty_cycle = gpu_and_memory[0] / 100.0;
    add_nvidia_memory(nvml, device, load);
    add_nvidia_state(nvml, device, load);
    add_nvidia_processes(nvml, device, pids, load);
  }
}

// ROCm's work goes through /dev/kfd, and is missing from DRM's counters.
void add_amd(const std::string& root, std::vector<GpuLoad>& loads) {
  for (const auto& file : os::find_paths(root + "/sys/class/drm", "card*/device/gpu_busy_percent")) {
    const std::string device = os::real_path(os::parent_folder(file)).value_or("");
    const auto number = [&](const char* name) { return number_in(os::read_text(device + name, 64).value_or("")); };
    const std::string name(trim(os::read_text(device + "/product_name", 256).value_or("")));
    loads.push_back(
        {.id = os::base_name(device),
         .name = name.empty() ? "amdgpu" : name,
         .duty_cycle = number("/gpu_busy_percent").transform([](uint64_t percent) { return percent / 100.0; }),
         .memory_used = number("/mem_info_vram_used"),
         .memory_total = number("/mem_info_vram_total"),
         .pci_address = os::base_name(device),
         .clock_mhz = millions_in(device, "freq1_input"),
         .power_watts =
             millions_in(device, "power1_average").or_else([&] { return millions_in(device, "power1_input"); })});
  }
}

}  // namespace

GpuSampler::GpuSampler(std::string root)
    : root_(std::move(root)), nvml_("libnvidia-ml.so.1"), has_nvml_(nvml_.succeeds("nvmlInit_v2")) {}

std::vector<GpuLoad> GpuSampler::sample(const std::vector<int>& pids) {
  std::vector<GpuLoad> loads;
  if (has_nvml_) add_nvidia(nvml_, pids, loads);
  add_amd(root_, loads);
  add_drm(pids, loads);
  for (GpuLoad& load : loads) load.at_ms = os::monotonic_ms();
  return loads;
}

// As the kernel's drm-usage-stats describes. The duty cycle is that of the busiest engine.
void GpuSampler::add_drm(const std::vector<int>& pids, std::vector<GpuLoad>& loads) {
  const double elapsed = std::exchange(since_, {}).milliseconds() * 1e6;
  const auto earlier = std::exchange(counters_, {});
  std::map<std::string, GpuLoad> devices;
  std::map<std::pair<std::string, std::string>, double> shares;
  std::set<Strings> clients;
  for (const int pid : pids) {
    for (const auto& file : os::find_paths(fmt("{}/proc/{}/fdinfo", root_, pid), "*")) {
      Options fields = read_fdinfo(file);
      const std::string id = fields["drm-pdev"];
      const std::string client = fields["drm-client-id"];
      if (client.empty() || std::ranges::contains(loads, id, &GpuLoad::id) || !clients.insert({id, client}).second)
        continue;
      GpuLoad& load = devices.try_emplace(id, id, fields["drm-driver"], false).first->second;
      load.pci_address = id;
      const auto field = [&](const std::string& key) { return fields.contains(key) ? number_in(fields.at(key)) : 0; };
      for (const auto& [key, value] : fields) {
        if (key.starts_with("drm-resident-"))
          load.memory_used = load.memory_used.value_or(0) + number_in(value).value_or(0);
        const auto in_cycles = between(key, "drm-cycles-", "");
        const std::string engine(in_cycles.value_or(between(key, "drm-engine-", "").value_or("")));
        const Counter now{number_in(value).value_or(0),
                          in_cycles ? field("drm-total-cycles-" + engine).value_or(0) : 0};
        if (engine.empty() || engine.starts_with("capacity-") || (in_cycles && now.total == 0)) continue;
        const Strings counter{id, client, key};
        counters_[counter] = now;
        const auto before = earlier.find(counter);
        if (before == earlier.end() || now.busy < before->second.busy) continue;
        const double span = in_cycles ? static_cast<double>(now.total - before->second.total) : elapsed;
        const auto capacity = std::max<uint64_t>(field("drm-engine-capacity-" + engine).value_or(1), 1);
        if (span > 0) shares[{id, key}] += static_cast<double>(now.busy - before->second.busy) / span / capacity;
      }
    }
  }
  for (const auto& [engine, share] : shares) {
    std::optional<double>& duty_cycle = devices.at(engine.first).duty_cycle;
    duty_cycle = std::max(duty_cycle.value_or(0), std::min(share, 1.0));
  }
  for (const auto& [id, load] : devices) loads.push_back(load);
}

}  // namespace whereran::host
