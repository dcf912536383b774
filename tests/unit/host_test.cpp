#include <dlfcn.h>
#include <elf.h>

#include <filesystem>

#include "fuzzing.hpp"
#include "host/elf.hpp"
#include "host/gpu_drivers.hpp"
#include "host/machine.hpp"
#include "host/own_process.hpp"
#include "util/file.hpp"

namespace whereran {
namespace {

/// A stand-in for /, or for a process's folder under /proc.
class FakeRoot : public testing::Test {
 protected:
  void put(const std::string& path, std::string_view text) { write_atomically(prepared(path), text); }
  void link(const std::string& path, const std::string& target) {
    std::filesystem::create_symlink(target, prepared(path));
  }

  void put_pci_device(const std::string& address, const char* kind, const char* vendor, const char* device) {
    for (const auto& [file, text] : Options{{"class", kind}, {"vendor", vendor}, {"device", device}}) {
      put(fmt("sys/bus/pci/devices/{}/{}", address, file), text + "\n");
    }
  }

  [[nodiscard]] const std::string& root() const { return folder_.path(); }

 private:
  std::string prepared(const std::string& path) {
    std::filesystem::create_directories(parent_folder(root() + "/" + path));
    return root() + "/" + path;
  }

  ScratchFolder folder_;
};

TEST_F(FakeRoot, GpusAreNamedByTheirDriverOrByThePciList) {
  put_pci_device("0000:00:1f.3", "0x040300", "0x8086", "0x51c8");
  put_pci_device("0000:01:00.0", "0x030200", "0x10de", "0x2236");
  put_pci_device("0000:02:00.0", "0x120000", "0x1002", "0x74a1");
  link("sys/bus/pci/devices/0000:01:00.0/driver", "../../drivers/nvidia");
  put("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t Card One\nIRQ: 9\n");
  put("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu Jan 23\n");
  put("usr/share/misc/pci.ids", "#\n1001  Other\n\t74a1  Wrong\n1002  AMD\n# note\n\t74a1  Card Two\n");
  const Machine machine = describe_machine(root());
  ASSERT_EQ(machine.gpus.size(), 2U);
  EXPECT_EQ(fmt("{} {} {}", machine.gpus[0].vendor, machine.gpus[0].name, machine.gpus[0].driver),
            "nvidia Card One nvidia");
  EXPECT_EQ(fmt("{} {}", machine.gpus[1].vendor, machine.gpus[1].name), "amd Card Two");
  EXPECT_EQ(machine.drivers, (Options{{"nvidia", "570.86.15"}}));
}

TEST_F(FakeRoot, WslShowsItsGpuOnNoBus) {
  put("usr/lib/wsl/lib/libcuda.so.1", "");
  EXPECT_EQ(describe_machine(root()).gpus.at(0).vendor, "nvidia");
}

TEST_F(FakeRoot, DevicesCountWhetherOpenOrMapped) {
  EXPECT_EQ(open_device_nodes(root()), std::nullopt);
  put("maps",
      "1-2 rw-s 0 00:05 7  /dev/kfd\n2-3 rw-s 0 00:01 8  /dev/zero (deleted)\n3-4 r-xp 0 08:01 9  /lib/libc.so.6\n");
  link("fd/0", "/dev/pts/3");
  link("fd/5", "/dev/nvidia0");
  link("fd/6", "/dev/shm/queue");
  EXPECT_EQ(open_device_nodes(root()), (Strings{"/dev/kfd", "/dev/nvidia0"}));
}

TEST_F(FakeRoot, OnlyRisingTimeOnAnEngineThatComputesCounts) {
  const auto client = [&](int descriptor, const char* device, int compute, int copy) {
    put(fmt("fdinfo/{}", descriptor),
        fmt("drm-driver:\ti915\ndrm-pdev:\t{0}\ndrm-client-id:\t{0}\ndrm-engine-render:\t{1} ns\n"
            "drm-engine-copy:\t{2} ns\n",
            device, compute, copy));
  };
  client(4, "a", 100, 0);
  client(5, "b", 100, 0);
  const EngineTimes before = read_engine_times(root());
  client(4, "a", 100, 900);
  client(5, "b", 130, 0);
  client(6, "b", 130, 0);
  const auto used = engines_used(before, read_engine_times(root()));
  ASSERT_EQ(used.size(), 1U);
  EXPECT_EQ(fmt("{} {}", used[0].pci_address, used[0].increase), "b 30");
}

TEST(GpuDrivers, ADriverIsAskedOnlyOnceItIsMapped) {
  EXPECT_TRUE(active_contexts().empty());
  void* driver = dlopen(FAKE_CUDA_DRIVER, RTLD_NOW);
  const auto contexts = active_contexts();
  dlclose(driver);
  ASSERT_EQ(contexts.size(), 1U);
  EXPECT_EQ(fmt("{} {} {} {}", contexts[0].api, contexts[0].index, contexts[0].device, contexts[0].driver_version),
            "cuda 1 Fake card 101 12.8");
}

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

TEST(Elf, SearchPathsAreReadAndDamageIsReadOrRefused) {
  const std::string strings("\0$ORIGIN/../lib:/opt\0", 21);
  constexpr uint64_t kDynamic = sizeof(Elf64_Ehdr) + (2 * sizeof(Elf64_Phdr));
  constexpr uint64_t kStrings = kDynamic + (2 * sizeof(Elf64_Dyn));
  const std::string elf =
      bytes_of(Elf64_Ehdr{.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64}, .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2}) +
      bytes_of(Elf64_Phdr{.p_type = PT_LOAD, .p_offset = kStrings, .p_vaddr = 0x4000, .p_filesz = strings.size()}) +
      bytes_of(Elf64_Phdr{.p_type = PT_DYNAMIC, .p_offset = kDynamic, .p_filesz = kStrings - kDynamic}) +
      bytes_of(Elf64_Dyn{DT_RPATH, {1}}) + bytes_of(Elf64_Dyn{DT_STRTAB, {0x4000}}) + strings;
  EXPECT_EQ(read_search_paths(elf).rpath, (Strings{"$ORIGIN/../lib", "/opt"}));
  EXPECT_EQ(read_search_paths(elf).runpath, Strings{});
  expect_reads_or_refuses(
      elf, [](const std::string& bytes) { EXPECT_TRUE(bytes.contains(join(read_search_paths(bytes).rpath, ":"))); });
}

}  // namespace
}  // namespace whereran
