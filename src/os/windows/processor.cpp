#include "os/processor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "os/system.h"
#include "os/thread_pool.h"
#include "os/windows/win32.h"

namespace sfumato::os {

std::string processor_name() {
  std::array<wchar_t, 128> text{};
  DWORD bytes = sizeof text;
  RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", L"ProcessorNameString",
               RRF_RT_REG_SZ, nullptr, text.data(), &bytes);
  std::string name = narrow(text.data());
  name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
  return name.empty() ? "x86-64 processor" : name;
}

bool system_offers_tiles() { return false; }
bool ask_for_tiles() { return false; }

int64_t core_cache_bytes() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  GetLogicalProcessorInformation(parts.data(), &bytes);
  for (const auto& part : parts) {
    if (part.Relationship == RelationCache && part.Cache.Level == 2) return part.Cache.Size;
  }
  return 0;
}

int usable_cores(const std::filesystem::path& /*root*/) {
  DWORD_PTR ours = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &ours, &all);
  // The mask is empty for a process that spans several groups of 64.
  return ours != 0 ? std::popcount(ours) : std::max<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

}  // namespace sfumato::os
