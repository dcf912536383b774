#include <dlfcn.h>

#include "fuzzing.hpp"
#include "host/libraries/elf.hpp"
#include "os/file.hpp"
#include "worker/standin/functions.hpp"
#include "worker/standin/library_bytes.hpp"

namespace whereran::worker::standin {
namespace {

TEST(LibraryImage, TheRealLoaderFindsEachSymbolAtItsVersion) {
  Dice dice(3);
  std::array<char, 300> targets{};
  std::vector<Export> exports;
  for (char& target : targets)
    exports.push_back({fmt("f{}_{}", exports.size(), dice.word("abcXYZ", 30)), dice.word("vw", 2).substr(1), &target});
  const os::ScratchFolder folder;
  os::write_new_file(folder.path() + "/image", library_bytes("libmade_up.so.7", exports));
  void* library = dlopen((folder.path() + "/image").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  EXPECT_EQ(dlopen("libmade_up.so.7", RTLD_NOW), library);
  for (const auto& [name, version, address] : exports)
    EXPECT_EQ(version.empty() ? dlsym(library, name.c_str()) : dlvsym(library, name.c_str(), version.c_str()), address);
  EXPECT_EQ(dlsym(library, "absent"), nullptr);
}

template <typename... Args>
int call(const std::string& name, Args... arguments) {
  return reinterpret_cast<int (*)(Args...)>(const_cast<void*>(function_for(name)))(arguments...);
}

TEST(Functions, AnOutParameterIsFilledOrTheCallFails) {
  void* handle = nullptr;
  EXPECT_EQ(call("cudnnCreateSomeNewDescriptor", &handle), 0);
  EXPECT_NE(handle, nullptr);
  EXPECT_EQ(call("cudnnSetSomeNewDescriptor", handle), 0);
  EXPECT_NE(call("cudaGetSomethingNew", &handle), 0);
  EXPECT_NE(call("cudaFrobnicate", &handle), 0);
  EXPECT_EQ(refused_calls(), (Strings{"cudaGetSomethingNew", "cudaFrobnicate"}));
  std::free(handle);
}

TEST(Functions, PropertiesFillTheirWholeStructAndNoMore) {
  for (const auto& [cuda, size] : {std::pair{12, 1032}, {13, 1008}}) {
    std::array<int, 300> words{};
    words.fill(-1);
    set_device({.sm = 120, .cuda_major = cuda});
    call("cudaGetDeviceProperties", words.data());
    EXPECT_EQ(std::pair(words[90], words[91]), std::pair(12, 0));
    EXPECT_EQ(std::ranges::find(words, -1) - words.begin(), size / 4);
  }
}

TEST(Imports, AreReadFromARealLibraryOrRefused) {
  const std::string library = os::read_text(FAKE_CUDA_DRIVER).value_or("");
  const std::vector<host::Import> imports = host::read_imports(library);
  EXPECT_TRUE(std::ranges::any_of(imports, [](const host::Import& one) {
    return one.name == "getenv" && one.version == "GLIBC_2.2.5" && one.library == "libc.so.6";
  }));
  expect_reads_or_refuses(library, [](const std::string& bytes) {
    for (const auto& name : host::read_names(bytes, "CUDA_")) EXPECT_TRUE(name.starts_with("CUDA_"));
    host::read_imports(bytes);
  });
}

}  // namespace
}  // namespace whereran::worker::standin
