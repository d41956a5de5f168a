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
};

}  // namespace sfumato
