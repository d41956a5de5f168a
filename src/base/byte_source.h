#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace sfumato {

/// A file, as the core sees one. Reads may come from several threads at once.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// What messages call it: a path, as the user gave it.
  virtual const std::string& name() const = 0;
  virtual uint64_t size() const = 0;
  /// Fills all of `out`, or fails.
  virtual void read(uint64_t offset, std::span<std::byte> out) const = 0;
  /// Differs if the file has been written or replaced by the time it is opened again. Empty if that cannot be told.
  virtual std::string version() const { return {}; }
};

/// Whether two openings of one path are known to hold the same bytes.
inline bool is_same_file(const ByteSource& a, const ByteSource& b) {
  return &a == &b || (!a.version().empty() && a.version() == b.version());
}

}  // namespace sfumato
