#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace sfumato::os {

/// Zeroed, page-aligned memory straight from the system, which gets it back on destruction. Pages count as resident
/// only once touched. On Linux, from 2 MiB up it is aligned for huge pages and asks for them.
class Pages {
 public:
  Pages() = default;
  /// Fails with Fault::Environment if the system refuses.
  explicit Pages(uint64_t bytes);

  std::byte* data() const { return start_.get(); }
  uint64_t size() const { return start_ ? start_.get_deleter().bytes : 0; }

 private:
  friend class ExecutableCode;
  struct Unmap {
    uint64_t bytes;
    void operator()(std::byte* start) const;
  };
  std::unique_ptr<std::byte, Unmap> start_;
};

/// A page-aligned copy of position-independent machine code, never writable and executable at once.
class ExecutableCode {
 public:
  explicit ExecutableCode(std::span<const std::byte> code);

  const void* data() const { return pages_.data(); }

 private:
  Pages pages_;
};

/// The bytes that this process can still take without swapping or being killed: the least that the machine, each
/// enclosing cgroup and the address-space limit leave. Page cache counts as free. `root` is where /proc and /sys are
/// looked for.
uint64_t available_memory(const std::filesystem::path& root = "/");

/// What this process has resident now, in bytes. Zero if the system does not say.
uint64_t resident_memory();

/// The most that this process has had resident, in bytes.
uint64_t peak_resident_memory();

/// Hands the allocator's free memory back to the system.
void release_free_memory();

}  // namespace sfumato::os
