#include <sched.h>

#include <algorithm>
#include <array>
#include <thread>

#include "os/linux/system_files.h"
#include "os/thread_pool.h"

namespace sfumato::os {
namespace {

uint64_t cores_in_affinity_mask() {
  std::array<cpu_set_t, 8> mask{};  // 8,192 cores, the kernel's own limit.
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return std::thread::hardware_concurrency();
  return CPU_COUNT_S(sizeof mask, mask.data());
}

/// Rounded up: a quota of one and a half cores is best spent by two threads.
std::optional<uint64_t> cores_in_quota(const std::filesystem::path& group) {
  std::string limit = system_text(group / "cpu.max");  // "quota period"
  if (limit.empty()) limit = system_text(group / "cpu.cfs_quota_us") + " " + system_text(group / "cpu.cfs_period_us");
  const std::optional<uint64_t> quota = leading_number(limit);
  const uint64_t period = leading_number(limit.substr(limit.find(' ') + 1)).value_or(0);
  if (!quota || period == 0) return std::nullopt;
  return (*quota + period - 1) / period;
}

}  // namespace

int usable_cores(const std::filesystem::path& root) {
  uint64_t cores = cores_in_affinity_mask();
  for (const auto& group : enclosing_cgroups(root, "cpu"))
    cores = std::min(cores, cores_in_quota(group).value_or(cores));
  return std::max(1, static_cast<int>(cores));
}

}  // namespace sfumato::os
