#include "os/processor.h"

#include <algorithm>
#include <array>

#include "os/macos/system_values.h"
#include "os/system.h"
#include "os/thread_pool.h"

namespace sfumato::os {

std::string processor_name() {
  std::array<char, 128> name{};
  size_t size = name.size() - 1;
  return sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0) == 0 ? name.data()
                                                                                       : "Apple processor";
}

#ifdef __aarch64__
bool has_bf16_dot_products() { return system_number("hw.optional.arm.FEAT_BF16") != 0; }
bool has_neon_dot_products() { return system_number("hw.optional.arm.FEAT_DotProd") != 0; }
#endif

bool system_offers_tiles() { return false; }
bool ask_for_tiles() { return false; }

// Level 0 is the fastest kind of core. A cluster of them shares one cache.
int64_t core_cache_bytes() {
  return system_number("hw.perflevel0.l2cachesize") / std::max<int64_t>(system_number("hw.perflevel0.cpusperl2"), 1);
}

int usable_cores(const std::filesystem::path& /*root*/) {
  // Every launch would wait for the last task on an efficiency core.
  const int64_t fast = system_number("hw.perflevel0.logicalcpu");
  return static_cast<int>(fast > 0 ? fast : std::max<int64_t>(system_number("hw.logicalcpu"), 1));
}

}  // namespace sfumato::os
