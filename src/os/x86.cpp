// What an x86-64 processor says of itself, which is the same under every system.

#include "os/processor.h"
#include "os/system.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace sfumato::os {

#ifdef __x86_64__

namespace {

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  explicit Leaf(unsigned number, unsigned part = 0) { __get_cpuid_count(number, part, &eax, &ebx, &ecx, &edx); }
};

bool has(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

}  // namespace

int x86_level() {
  const Leaf basic(1), structured(7), extended(0x80000001);

  if (!has(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
      !has(extended.ecx, bit_LAHF_LM)) {
    return 1;
  }
  if (!has(basic.ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) ||
      !has(structured.ebx, bit_AVX2 | bit_BMI | bit_BMI2) || !has(extended.ecx, bit_LZCNT)) {
    return 2;
  }
  constexpr unsigned kSavesYmm = 0x06;
  constexpr unsigned kSavesZmm = 0xe0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  if (!has(saved, kSavesYmm)) return 2;
  constexpr unsigned kAvx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
  return has(saved, kSavesZmm) && has(structured.ebx, kAvx512) ? 4 : 3;
}

bool has_bf16_dot_products() { return x86_level() == 4 && has(Leaf(7, 1).eax, bit_AVX512BF16); }

bool has_avx512_vnni() { return x86_level() == 4 && has(Leaf(7).ecx, bit_AVX512VNNI); }
bool has_avx_vnni() { return x86_level() >= 3 && has(Leaf(7, 1).eax, bit_AVXVNNI); }
bool has_neon_dot_products() { return false; }

bool has_bf16_tiles() {
  constexpr unsigned kAmxBf16AndTiles = 1U << 22 | 1U << 24;
  return has_bf16_dot_products() && has(Leaf(7).edx, kAmxBf16AndTiles) && system_offers_tiles();
}

#else

int x86_level() { return 0; }
bool has_avx512_vnni() { return false; }
bool has_avx_vnni() { return false; }
bool has_bf16_tiles() { return false; }

#endif

}  // namespace sfumato::os
