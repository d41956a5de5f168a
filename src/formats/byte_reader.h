#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/byte_source.h"

namespace sfumato::formats {

/// A stretch of a file.
struct ByteRange {
  uint64_t offset = 0;
  uint64_t size = 0;
};

/// Reads a range from front to back, through a small buffer. A range that leaves the file, or a read that leaves the
/// range, is the file's fault.
class ByteReader {
 public:
  ByteReader(const ByteSource& file, ByteRange range);

  const ByteSource& file() const { return file_; }
  uint64_t position() const { return position_; }
  uint64_t left() const { return end_ - position_; }

  uint8_t byte();
  /// Unsigned and little-endian, of up to 8 bytes.
  uint64_t integer(size_t bytes);
  std::string text(size_t bytes);
  void skip(uint64_t bytes);

 private:
  void require(uint64_t bytes) const;

  const ByteSource& file_;
  uint64_t position_;
  uint64_t end_;
  std::string buffer_;
  uint64_t buffer_start_ = 0;
};

}  // namespace sfumato::formats
