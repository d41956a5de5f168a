#include "os/memory.h"

#include <libkern/OSCacheControl.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "os/macos/system_values.h"

namespace sfumato::os {
namespace {

mach_task_basic_info own_task() {
  mach_task_basic_info task{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&task), &count);
  return task;
}

}  // namespace

ExecutableCode::ExecutableCode(std::span<const std::byte> code) {
  ensure(!code.empty(), "no code to load");
  // To each thread, these pages are either writable or executable.
  void* start = mmap(nullptr, code.size(), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON | MAP_JIT, -1, 0);
  if (start == MAP_FAILED) {
    fail(Fault::Environment,
         "cannot make generated kernels executable: {}. A program that is signed with the hardened runtime needs the "
         "entitlement com.apple.security.cs.allow-unsigned-executable-memory.",
         std::generic_category().message(errno));
  }
  pages_.start_ = {static_cast<std::byte*>(start), Pages::Unmap{code.size()}};
  pthread_jit_write_protect_np(0);
  std::ranges::copy(code, pages_.data());
  pthread_jit_write_protect_np(1);
  sys_icache_invalidate(start, code.size());
}

uint64_t available_memory(const std::filesystem::path& /*root*/) {
  static const host_t host = mach_host_self();
  vm_statistics64 pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count);
  // What Activity Monitor calls used: programs' own, wired and compressed.
  const int64_t used =
      int64_t{pages.internal_page_count} - pages.purgeable_count + pages.wire_count + pages.compressor_page_count;
  return std::max<int64_t>(system_number("hw.memsize") - used * static_cast<int64_t>(vm_kernel_page_size), 0);
}

uint64_t resident_memory() { return own_task().resident_size; }

uint64_t peak_resident_memory() { return own_task().resident_size_max; }

void release_free_memory() { malloc_zone_pressure_relief(nullptr, 0); }

}  // namespace sfumato::os
