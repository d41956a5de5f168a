#include "os/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <system_error>

#include "base/error.h"
#include "os/linux/system_files.h"

namespace sfumato::os {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kKibibyte = 1024;
constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

uint64_t left_of(uint64_t limit, uint64_t used) { return limit - std::min(limit, used); }

uint64_t left_on_machine(const fs::path& root) {
  const std::string meminfo = system_text(root / "proc/meminfo");
  return field(meminfo, "MemAvailable") ? number_field(meminfo, "MemAvailable") * kKibibyte : kUnlimited;
}

/// What a cgroup version calls things.
struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};
constexpr MemoryFiles kCgroupVersions[] = {
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

uint64_t left_in_cgroup(const fs::path& group) {
  for (const MemoryFiles& files : kCgroupVersions) {
    const std::optional<uint64_t> limit = leading_number(system_text(group / files.limit));
    if (!limit) continue;
    const uint64_t usage = leading_number(system_text(group / files.usage)).value_or(0);
    const std::string stat = system_text(group / "memory.stat");
    const uint64_t cache = number_field(stat, files.active_cache) + number_field(stat, files.inactive_cache);
    return left_of(*limit, left_of(usage, cache));
  }
  return kUnlimited;
}

uint64_t left_under_limit(int resource, uint64_t used) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? left_of(limit.rlim_cur, used)
                                                                             : kUnlimited;
}

}  // namespace

ExecutableCode::ExecutableCode(std::span<const std::byte> code) : pages_(code.size()) {
  ensure(!code.empty(), "no code to load");
  std::ranges::copy(code, pages_.data());
  auto* start = reinterpret_cast<char*>(pages_.data());
  __builtin___clear_cache(start, start + code.size());
  if (mprotect(start, code.size(), PROT_READ | PROT_EXEC) != 0) {
    fail(Fault::Environment,
         "cannot make generated kernels executable: {}. Allow that in the system's security policy (SELinux's execmem, "
         "systemd's MemoryDenyWriteExecute).",
         std::generic_category().message(errno));
  }
}

uint64_t available_memory(const fs::path& root) {
  const std::string status = system_text(root / "proc/self/status");
  uint64_t left = std::min({left_on_machine(root),  //
                            left_under_limit(RLIMIT_AS, number_field(status, "VmSize") * kKibibyte),
                            left_under_limit(RLIMIT_DATA, number_field(status, "VmData") * kKibibyte)});
  for (const fs::path& group : enclosing_cgroups(root, "memory")) left = std::min(left, left_in_cgroup(group));
  return left;
}

uint64_t resident_memory() { return number_field(system_text("/proc/self/status"), "VmRSS") * kKibibyte; }

uint64_t peak_resident_memory() {
  // getrusage also counts what the parent had resident before `exec`, so it is only the fallback.
  if (const uint64_t peak = number_field(system_text("/proc/self/status"), "VmHWM")) return peak * kKibibyte;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKibibyte;
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace sfumato::os
