#include "os/processor.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "os/linux/system_files.h"
#include "os/system.h"

#if defined(__x86_64__)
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

// From the kernel's "Using XSTATE features in user space applications". Older systems' headers lack them.
constexpr int kGetSupportedState = 0x1021;
constexpr int kRequestState = 0x1023;
constexpr int kTileData = 18;

bool system_offers_tiles() {
  uint64_t supported = 0;
  return syscall(SYS_arch_prctl, kGetSupportedState, &supported) == 0 && (supported >> kTileData & 1) != 0;
}

bool ask_for_tiles() { return syscall(SYS_arch_prctl, kRequestState, kTileData) == 0; }

#else

bool has_bf16_dot_products() { return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0; }
bool has_neon_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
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
