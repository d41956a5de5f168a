#include <sys/mman.h>
#include <unistd.h>

#include <limits>

#include "os/memory.h"
#include "os/system.h"

namespace sfumato::os {
namespace {

constexpr uint64_t kHugePage = 2 << 20;

uint64_t page_size() { return sysconf(_SC_PAGESIZE); }
uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

}  // namespace

Pages::Pages(uint64_t bytes) {
  if (bytes == 0) return;
  // The system aligns only to pages, so map more than is needed and cut off both ends.
  const uint64_t alignment = bytes >= kHugePage ? kHugePage : page_size();
  const uint64_t slack = alignment - page_size();
  const uint64_t kept = round_up(bytes, page_size());
  void* mapped = bytes > std::numeric_limits<int64_t>::max()
                     ? MAP_FAILED
                     : mmap(nullptr, kept + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fail_out_of_memory(bytes);
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const uint64_t before = round_up(address, alignment) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  if (slack > before) munmap(start + kept, slack - before);
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(start, kept, MADV_HUGEPAGE);
#endif
  start_ = {start, Unmap{bytes}};
}

void Pages::Unmap::operator()(std::byte* start) const { munmap(start, bytes); }

}  // namespace sfumato::os
