// The resolver against the real loader, on made-up trees of real, if empty, libraries.

#include "host/libraries/loader.hpp"

#include <elf.h>

#include <filesystem>

#include "fuzzing.hpp"
#include "host/libraries/libraries.hpp"
#include "os/file.hpp"
#include "os/process.hpp"

namespace whereran {
namespace {

constexpr const char* kRealLoader = "/lib64/ld-linux-x86-64.so.2";

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// The least that the loader accepts. It defines at most one version, and needs at most one of one library.
std::string library_with(const host::ElfFacts& facts) {
  constexpr uint64_t kTables = sizeof(Elf64_Ehdr) + (2 * sizeof(Elf64_Phdr));
  std::string strings(1, '\0');
  const auto text = [&](const std::string& value) {
    strings += value + '\0';
    return static_cast<uint32_t>(strings.size() - value.size() - 1);
  };
  std::string tables = bytes_of(Elf64_Sym{});
  std::string dynamic = bytes_of(Elf64_Dyn{DT_SYMTAB, {kTables}});
  const auto add = [&](int64_t tag, uint64_t value) { dynamic += bytes_of(Elf64_Dyn{tag, {value}}); };
  for (const auto& name : facts.needed) add(DT_NEEDED, text(name));
  if (!facts.soname.empty()) add(DT_SONAME, text(facts.soname));
  if (!facts.rpath.empty()) add(DT_RPATH, text(join(facts.rpath, ":")));
  if (!facts.runpath.empty()) add(DT_RUNPATH, text(join(facts.runpath, ":")));
  if (!facts.versions_defined.empty() || !facts.versions_needed.empty()) add(DT_VERSYM, kTables);
  // ELF's hash of a name of one letter is that letter.
  for (const auto& version : facts.versions_defined) {
    add(DT_VERDEF, kTables + tables.size());
    tables += bytes_of(Elf64_Verdef{1, 0, 2, 1, static_cast<uint32_t>(version[0]), sizeof(Elf64_Verdef), 0});
    tables += bytes_of(Elf64_Verdaux{text(version), 0}) + std::string(4, '\0');
  }
  for (const auto& [file, versions] : facts.versions_needed) {
    add(DT_VERNEED, kTables + tables.size());
    tables += bytes_of(Elf64_Verneed{1, 1, text(file), sizeof(Elf64_Verneed), 0});
    tables += bytes_of(Elf64_Vernaux{static_cast<uint32_t>(versions[0][0]), 0, 3, text(versions[0]), 0});
  }
  const uint64_t start = kTables + tables.size();
  add(DT_STRTAB, start + dynamic.size() + (2 * sizeof(Elf64_Dyn)));
  add(DT_NULL, 0);
  const uint64_t size = start + dynamic.size() + strings.size();
  const Elf64_Ehdr header{
      .e_ident = {0x7F, 'E', 'L', 'F', static_cast<uint8_t>(facts.is_64_bit ? ELFCLASS64 : ELFCLASS32), ELFDATA2LSB,
                  EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = facts.machine == 0 ? uint16_t{EM_X86_64} : facts.machine,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = 2};
  return bytes_of(header) + bytes_of(Elf64_Phdr{PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size, 4096}) +
         bytes_of(Elf64_Phdr{PT_DYNAMIC, PF_R | PF_W, start, start, start, dynamic.size(), dynamic.size(), 8}) +
         tables + dynamic + strings;
}

/// Each name's real path, "not found", or "too old".
using Resolved = std::map<std::string, std::string>;

Resolved ask_real_loader(const std::string& library, const std::string& library_path) {
  const Options variables{{"LD_LIBRARY_PATH", library_path}, {"LD_TRACE_LOADED_OBJECTS", "1"}, {"LD_PRELOAD", ""}};
  Resolved outcome;
  Strings too_old;
  for (const auto& line :
       split(os::run_child({.command = {kRealLoader, library}, .variables = variables}).output, '\n')) {
    if (line.contains(": version `")) too_old.push_back(os::base_name(between(line, ": ", ": version").value_or("")));
    if (!line.starts_with("\tlib") || !line.contains(" => ")) continue;
    const std::string path(between(line, " => ", " (").value_or("not found"));
    outcome.try_emplace(line.substr(1, line.find(' ') - 1), os::real_path(path).value_or(path));
  }
  for (const auto& name : too_old) outcome[name] = "too old";
  return outcome;
}

Resolved ask_resolver(const std::string& library, const std::string& library_path) {
  host::LoaderSettings settings = host::plan_process({}, "").loader;
  settings.library_path = library_path;
  Resolved outcome;
  host::Loader(host::live_files(), settings).open({library}, nullptr, [&](const LibraryUse& use, const Strings&) {
    if (use.name != library) outcome.try_emplace(use.name, os::real_path(use.path).value_or("not found"));
    if (!use.lacks.empty()) outcome[use.name] = "too old";
    return "";
  });
  return outcome;
}

class Tree {
 public:
  explicit Tree(Dice& dice) : dice_(dice) {
    write("a/top.so", made_up(0));
    for (size_t level = 1; level <= kLevels; ++level) {
      for (const char* folder : {"a", "b", "c", "d", "b/glibc-hwcaps/x86-64-v2"}) {
        if (dice.below(2) == 0) write(fmt("{}/lib{}.so", folder, level), made_up(level));
      }
    }
  }

  [[nodiscard]] std::string top() const { return folder_.path() + "/a/top.so"; }

  Strings folders(bool may_use_origin) {
    Strings list;
    for (size_t left = dice_.below(3); left > 0; --left) {
      const Strings starts{folder_.path() + "/", "$ORIGIN/../", "${ORIGIN}/../"};
      list.push_back(starts[dice_.below(may_use_origin ? 3 : 1)] + dice_.word("abcd", 1));
    }
    return list;
  }

 private:
  static constexpr size_t kLevels = 5;

  /// Each name is needed by one level alone, because ldd does not search again for a name that it has missed.
  host::ElfFacts made_up(size_t level) {
    host::ElfFacts facts{.is_64_bit = level == 0 || dice_.below(12) > 0,
                         .machine = static_cast<uint16_t>(level > 0 && dice_.below(12) == 0 ? EM_AARCH64 : EM_X86_64),
                         .rpath = folders(true),
                         .runpath = dice_.below(3) == 0 ? folders(true) : Strings{},
                         .versions_defined = {dice_.below(4) == 0 ? "A" : "B"}};
    for (const size_t next : {(2 * level) + 1, (2 * level) + 2}) {
      if (next <= kLevels) facts.needed.push_back(fmt("lib{}.so", next));
    }
    if (!facts.needed.empty()) facts.versions_needed[facts.needed[0]] = {"B"};
    if (level == 1) facts.needed.emplace_back("libm.so.6");
    return facts;
  }

  void write(const std::string& name, const host::ElfFacts& facts) const {
    std::filesystem::create_directories(os::parent_folder(folder_.path() + "/" + name));
    os::write_new_file(folder_.path() + "/" + name, library_with(facts));
  }

  Dice& dice_;
  os::ScratchFolder folder_;
};

TEST(Loader, ItPicksWhatTheRealLoaderPicks) {
  Dice dice(1);
  std::map<std::string, int> kinds;
  for (int round = 0; round < 600; ++round) {
    Tree tree(dice);
    const std::string library_path = join(tree.folders(false), dice.word(":;", 1));
    const Resolved expected = ask_real_loader(tree.top(), library_path);
    Resolved found = ask_resolver(tree.top(), library_path);
    found.erase(os::base_name(kRealLoader));
    ASSERT_EQ(found, expected) << "round " << round;
    for (const auto& [name, result] : expected)
      ++kinds[result.starts_with('/') ? (name == "libm.so.6" ? "cached" : "found") : result];
  }
  for (const char* kind : {"found", "cached", "not found", "too old"}) EXPECT_GT(kinds[kind], 50) << kind;
}

TEST(LoaderCache, ItHoldsWhatLdconfigLists) {
  const std::string cache = os::read_text("/etc/ld.so.cache").value();
  Strings listed;
  os::run_child({.command = {"sh", "-c", "/sbin/ldconfig -p >&3"}, .on_message = [&](std::string_view line) {
                   if (line.contains(" => "))
                     listed.push_back(
                         fmt("{} {}", between(line, "\t", " (").value(), between(line, " => ", "").value()));
                 }});
  Strings read;
  for (const auto& [name, path] : host::read_loader_cache(cache)) read.push_back(fmt("{} {}", name, path));
  EXPECT_EQ(read, listed);
}

TEST(LoaderCache, TheOlderLayoutIsReadAndDamageIsReadOrRefused) {
  const std::string cache = "ld.so-1.7.0" + std::string(1, '\0') + bytes_of(uint32_t{1}) + std::string(16, '\0') +
                            "glibc-ld.so.cache1.1" + bytes_of(uint32_t{1}) + std::string(24, '\0') +
                            bytes_of(std::array<uint32_t, 6>{0x303, 77, 72}) + "/lib/liba.so";
  EXPECT_EQ(host::read_loader_cache(cache).at(0).name, "liba.so");
  expect_reads_or_refuses(cache, [](const std::string& bytes) {
    for (const host::CacheEntry& entry : host::read_loader_cache(bytes)) EXPECT_TRUE(bytes.contains(entry.path));
  });
}

TEST(Elf, DamageIsReadOrRefused) {
  const std::string elf = library_with({.soname = "liba.so",
                                        .needed = {"libb.so"},
                                        .rpath = {"$ORIGIN", "/opt"},
                                        .versions_defined = {"A"},
                                        .versions_needed = {{"libb.so", {"B"}}}});
  EXPECT_EQ(host::read_elf(elf).soname, "liba.so");
  EXPECT_THROW(host::read_elf(elf.substr(0, elf.size() - 1)), TruncatedError);
  expect_reads_or_refuses(
      elf, [](const std::string& bytes) { EXPECT_TRUE(bytes.contains(join(host::read_elf(bytes).rpath, ":"))); });
}

TEST(Elf, AFatbinsArchitecturesAreReadAndDamageIsReadOrRefused) {
  const auto entry = [](uint32_t kind, uint32_t sm, uint32_t flags) {
    return bytes_of(std::array<uint32_t, 14>{kind, 48, 8, 0, 0, 0, 0, sm, 0, 0, flags});
  };
  const auto container = [](const std::string& entries) {
    return bytes_of(uint64_t{0x0010'0001'BA55'ED50}) + bytes_of(entries.size()) + entries;
  };
  const std::string fatbin = container(entry(2, 86, 0) + entry(1, 90, 0)) + std::string(8, '\0') +
                             container(entry(2, 75, 0) + entry(2, 90, 0x100000));
  constexpr uint64_t kNames = sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr) + sizeof(Elf64_Shdr);
  const std::string names("\0.nv_fatbin\0", 12);
  const std::string elf =
      bytes_of(Elf64_Ehdr{.e_shoff = sizeof(Elf64_Ehdr), .e_shnum = 2}) +
      bytes_of(Elf64_Shdr{.sh_offset = kNames, .sh_size = names.size()}) +
      bytes_of(Elf64_Shdr{.sh_name = 1, .sh_offset = kNames + names.size(), .sh_size = fatbin.size()}) + names + fatbin;
  const GpuCode code = host::read_gpu_code(elf);
  EXPECT_EQ((std::array{code.sass, code.ptx, code.exact}), (std::array<std::vector<int>, 3>{{{75, 86}, {90}, {90}}}));
  expect_reads_or_refuses(
      elf, [](const std::string& bytes) { EXPECT_TRUE(std::ranges::is_sorted(host::read_gpu_code(bytes).sass)); });
}

}  // namespace
}  // namespace whereran
