#include "host/elf.hpp"

#include <elf.h>

#include <map>

#include "util/bytes.hpp"

namespace whereran {

SearchPaths read_search_paths(std::string_view elf) {
  const auto header = load<Elf64_Ehdr>(elf, 0);
  if (!elf.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64)
    throw FormatError("it is not a 64-bit ELF file");
  const std::string_view table = slice(elf, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  std::vector<Elf64_Phdr> segments;
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) segments.push_back(load<Elf64_Phdr>(table, at));

  std::map<int64_t, uint64_t> dynamic;
  const auto segment = std::ranges::find(segments, uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  const std::string_view entries = segment == segments.end() ? "" : slice(elf, segment->p_offset, segment->p_filesz);
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = load<Elf64_Dyn>(entries, at);
    if (entry.d_tag == DT_NULL) break;
    dynamic[entry.d_tag] = entry.d_un.d_val;
  }

  const auto folders = [&](int64_t tag) -> Strings {
    if (!dynamic.contains(tag)) return {};
    const uint64_t address = dynamic[DT_STRTAB] + dynamic[tag];
    for (const Elf64_Phdr& part : segments) {
      if (part.p_type != PT_LOAD || address < part.p_vaddr || address - part.p_vaddr >= part.p_filesz) continue;
      const std::string_view rest = slice(elf, part.p_offset, part.p_filesz).substr(address - part.p_vaddr);
      return split(rest.substr(0, rest.find('\0')), ':');
    }
    throw FormatError("its string table is outside the file");
  };
  return {folders(DT_RPATH), folders(DT_RUNPATH)};
}

}  // namespace whereran
