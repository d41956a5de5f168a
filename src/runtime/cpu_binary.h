#pragma once

#include <array>
#include <cstdint>

namespace sfumato::runtime {

/// The start of a CPU kernel's binary. Code and constants follow, position-independent and complete in themselves, so
/// loading one is a copy into executable memory.
struct CpuBinaryHeader {
  static constexpr std::array<char, 4> kMagic{'S', 'F', 'K', 'C'};
  static constexpr uint32_t kVersion = 1;

  std::array<char, 4> magic = kMagic;
  uint32_t version = kVersion;
  /// Of the function, from the start of this header.
  uint64_t entry_offset = 0;
  uint64_t scratch_bytes = 0;
};

#ifdef _WIN64
#define SFUMATO_KERNEL_CONVENTION __attribute__((sysv_abi))
#else
#define SFUMATO_KERNEL_CONVENTION
#endif

/// Runs one task. `scratch` is aligned to 64 bytes. One binary serves every system, so it is called in Linux's way.
using CpuKernelFunction = void SFUMATO_KERNEL_CONVENTION(void* const* buffers, const int64_t* arguments, int64_t task,
                                                         void* scratch);

}  // namespace sfumato::runtime
