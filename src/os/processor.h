#pragma once

#include <cstdint>
#include <string>

namespace sfumato::os {

/// Such as "AMD EPYC 9654 96-Core Processor". Never empty.
std::string processor_name();

/// N in x86-64-vN, from 1 to 4, counting only registers that the operating system saves. 0 on other architectures.
int x86_level();

/// Whether it has AVX-512's or Arm's dot products of bf16.
bool has_bf16_dot_products();

/// Whether it has dot products of bytes: VNNI for AVX-512, VNNI for AVX2, and Arm's.
bool has_avx512_vnni();
bool has_avx_vnni();
bool has_neon_dot_products();

/// Whether it has AMX for bf16, and the system offers that.
bool has_bf16_tiles();
/// Linux saves the tiles only for a process that has asked it to. Returns whether this one may now use them.
bool ask_for_tiles();

/// The size of one core's level 2 cache, or 0 if it is unknown.
int64_t core_cache_bytes();

}  // namespace sfumato::os
