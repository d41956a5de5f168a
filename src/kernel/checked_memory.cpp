#include "kernel/checked_memory.h"

#include <fmt/core.h>

#include <limits>

namespace sfumato::kernel {
namespace {

constexpr int64_t kInFlight = std::numeric_limits<int64_t>::max();

}  // namespace

CheckedMemory::CheckedMemory(const Memory& memory, std::span<std::byte> buffer)
    : space_(memory.space),
      size_(size_of(memory.element)),
      own_(memory.elements * size_),
      bytes_(is_buffer(space_) ? buffer : own_),
      writes_(space_ == Space::Input ? 0 : bytes_.size() / size_),
      reads_(space_ == Space::Shared ? writes_.size() : 0) {}

std::string CheckedMemory::check_bounds(int64_t first, int count) const {
  const int64_t elements = std::ssize(bytes_) / size_;
  if (first >= 0 && first + count <= elements) return {};
  return fmt::format("is out of bounds: {} lanes at {} of {}", count, first, elements);
}

std::string CheckedMemory::read(const Accessor& by, int64_t first, int count) {
  if (std::string fault = check_bounds(first, count); !fault.empty() || space_ == Space::Input) return fault;
  for (int64_t at = first; at < first + count; ++at) {
    if (writes_[at].time < by.task_start) return fmt::format("reads element {} before it is written", at);
    if (writes_[at].time == kInFlight) return fmt::format("reads element {} before its copy is awaited", at);
    if (writes_[at].is_unordered_with(by)) return fmt::format("races with another thread's write of element {}", at);
    if (space_ != Space::Shared) continue;
    reads_[at] = {by.time, reads_[at].is_unordered_with(by) ? Accessor::kSeveralThreads : by.thread};
  }
  return {};
}

std::string CheckedMemory::write(const Accessor& by, int64_t first, int count) {
  if (std::string fault = check_bounds(first, count); !fault.empty()) return fault;
  for (int64_t at = first; at < first + count; ++at) {
    Mark& last = writes_[at];
    if (space_ == Space::Output && last.time >= 0) {
      if (last.time < by.task_start) return fmt::format("races with task {}", last.task);
      if (last.thread != by.thread) return fmt::format("races with another thread's write of element {}", at);
    }
    if (last.time == kInFlight) return fmt::format("writes element {} before its copy is awaited", at);
    if (last.is_unordered_with(by) || (space_ == Space::Shared && reads_[at].is_unordered_with(by))) {
      return fmt::format("races with another thread's use of element {}", at);
    }
    last = {by.time, by.thread, by.task};
  }
  return {};
}

void CheckedMemory::delay(int64_t first, int count) { arrive(kInFlight, first, count); }

void CheckedMemory::arrive(int64_t time, int64_t first, int count) {
  for (Mark& mark : std::span(writes_).subspan(first, count)) mark.time = time;
}

}  // namespace sfumato::kernel
