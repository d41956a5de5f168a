#include "os/memory.h"

#include <malloc.h>

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "os/system.h"
#include "os/windows/win32.h"

// It needs windows.h first.
#include <psapi.h>

namespace sfumato::os {
namespace {

PROCESS_MEMORY_COUNTERS own_memory() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters;
}

}  // namespace

Pages::Pages(uint64_t bytes) {
  if (bytes == 0) return;
  void* start = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) fail_out_of_memory(bytes);
  start_ = {static_cast<std::byte*>(start), Unmap{bytes}};
}

void Pages::Unmap::operator()(std::byte* start) const { VirtualFree(start, 0, MEM_RELEASE); }

ExecutableCode::ExecutableCode(std::span<const std::byte> code) : pages_(code.size()) {
  ensure(!code.empty(), "no code to load");
  std::ranges::copy(code, pages_.data());
  if (DWORD before = 0; !VirtualProtect(pages_.data(), code.size(), PAGE_EXECUTE_READ, &before)) {
    fail(Fault::Environment,
         "cannot make generated kernels executable: {}. Turn off Arbitrary Code Guard for this program, under Exploit "
         "Protection in Windows Security.",
         std::system_category().message(GetLastError()));
  }
  FlushInstructionCache(GetCurrentProcess(), pages_.data(), code.size());
}

uint64_t available_memory(const std::filesystem::path& /*root*/) {
  MEMORYSTATUSEX memory{.dwLength = sizeof memory};
  GlobalMemoryStatusEx(&memory);
  // Windows never promises more than it can back, however much is free.
  return std::min(memory.ullAvailPhys, memory.ullAvailPageFile);
}

uint64_t resident_memory() { return own_memory().WorkingSetSize; }

uint64_t peak_resident_memory() { return own_memory().PeakWorkingSetSize; }

void release_free_memory() { _heapmin(); }

}  // namespace sfumato::os
