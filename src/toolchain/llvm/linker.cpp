#include "toolchain/llvm/linker.h"

#include <llvm/Object/ELF.h>

#include <cstring>
#include <map>
#include <span>

#include "base/error.h"
#include "base/shape.h"
#include "runtime/cpu_binary.h"

namespace sfumato::toolchain {
namespace {

namespace elf = llvm::ELF;
using File = llvm::object::ELF64LEFile;

template <typename T>
T take(llvm::Expected<T> result) {
  if (!result) fail(Fault::Internal, "LLVM wrote an object that it cannot read: {}", toString(result.takeError()));
  return std::move(*result);
}

/// Makes the 32 bits at `place` refer to what is `distance` bytes from them.
void patch(std::byte* place, uint32_t type, int64_t distance) {
  const auto bits = static_cast<uint32_t>(distance);
  const uint32_t words = (bits >> 2 & 0x7ffff) << 5;
  uint32_t field = 0;
  std::memcpy(&field, place, sizeof field);
  switch (type) {
    case elf::R_X86_64_PC32: field = bits; break;
    case elf::R_AARCH64_LD_PREL_LO19: field |= words; break;
    case elf::R_AARCH64_ADR_PREL_LO21: field |= words | (bits & 3) << 29; break;
    default: fail(Fault::Internal, "a kernel has a relocation of type {}", type);
  }
  std::memcpy(place, &field, sizeof field);
}

}  // namespace

kernel::Binary link(std::string_view object, uint64_t scratch_bytes) {
  const File file = take(File::create(object));
  const auto sections = take(file.sections());
  runtime::CpuBinaryHeader header{.scratch_bytes = scratch_bytes};
  kernel::Binary binary(sizeof header);

  std::map<uint64_t, int64_t> starts;
  for (const auto& section : sections) {
    if (section.sh_type != elf::SHT_PROGBITS || (section.sh_flags & elf::SHF_ALLOC) == 0) continue;
    const auto contents = std::as_bytes(std::span<const uint8_t>(take(file.getSectionContents(section))));
    binary.resize(round_up(std::ssize(binary), std::max<int64_t>(64, section.sh_addralign)));
    starts[&section - sections.data()] = std::ssize(binary);
    // The kernel is the object's only function.
    if ((section.sh_flags & elf::SHF_EXECINSTR) != 0) header.entry_offset = binary.size();
    binary.insert(binary.end(), contents.begin(), contents.end());
  }

  for (const auto& section : sections) {
    if (section.sh_type != elf::SHT_RELA || !starts.contains(section.sh_info)) continue;
    const auto& symbols = sections[section.sh_link];
    for (const auto& relocation : take(file.relas(section))) {
      const auto* symbol = take(file.getRelocationSymbol(relocation, &symbols));
      if (!starts.contains(symbol->st_shndx)) {
        fail(Fault::Internal, "a kernel needs '{}'",
             take(symbol->getName(take(file.getStringTableForSymtab(symbols)))).str());
      }
      const int64_t place = starts[section.sh_info] + relocation.r_offset;
      const int64_t target = starts[symbol->st_shndx] + symbol->st_value + relocation.r_addend;
      patch(&binary[place], relocation.getType(false), target - place);
    }
  }
  std::memcpy(binary.data(), &header, sizeof header);
  return binary;
}

}  // namespace sfumato::toolchain
