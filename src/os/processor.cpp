#include "os/processor.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "os/system_files.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#else
#include <sys/auxv.h>
#endif

namespace sfumato::os {

std::string processor_name() {
  const std::string cpuinfo = system_text("/proc/cpuinfo");
  if (const auto name = field(cpuinfo, "model name"); name && !name->empty()) return std::string(*name);
  // Arm processors have only numbers.
  utsname system{};
  uname(&system);
  const auto maker = field(cpuinfo, "CPU implementer");
  const auto part = field(cpuinfo, "CPU part");
  if (maker && part) return fmt::format("{} processor (maker {}, part {})", system.machine, *maker, *part);
  return fmt::format("{} processor", system.machine);
}

#if defined(__x86_64__)

namespace {

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  explicit Leaf(unsigned number, unsigned part = 0) { __get_cpuid_count(number, part, &eax, &ebx, &ecx, &edx); }
};

bool has(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

// From the kernel's "Using XSTATE features in user space applications". Older systems' headers lack them.
constexpr int kGetSupportedState = 0x1021;
constexpr int kRequestState = 0x1023;
constexpr int kTileData = 18;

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
  uint64_t supported = 0;
  return has_bf16_dot_products() && has(Leaf(7).edx, kAmxBf16AndTiles) &&
         syscall(SYS_arch_prctl, kGetSupportedState, &supported) == 0 && has(supported, 1U << kTileData);
}

bool ask_for_tiles() { return syscall(SYS_arch_prctl, kRequestState, kTileData) == 0; }

#else

int x86_level() { return 0; }
bool has_bf16_dot_products() { return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0; }
bool has_avx512_vnni() { return false; }
bool has_avx_vnni() { return false; }
bool has_neon_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_bf16_tiles() { return false; }
bool ask_for_tiles() { return false; }

#endif

int64_t core_cache_bytes() {
  for (int index = 0;; ++index) {
    const std::filesystem::path cache = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
    const std::optional<uint64_t> level = leading_number(system_text(cache / "level"));
    if (!level) break;
    const std::optional<uint64_t> kibibytes = leading_number(system_text(cache / "size"));
    if (*level == 2 && kibibytes) return static_cast<int64_t>(*kibibytes * 1024);
  }
  return std::max<int64_t>(0, sysconf(_SC_LEVEL2_CACHE_SIZE));
}

}  // namespace sfumato::os
