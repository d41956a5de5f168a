#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "base/parallel.h"

namespace sfumato::package {

/// A file's checksum is the hash of its blocks' hashes in hexadecimal, so that it can be checked on many threads.
class Checksum {
 public:
  /// The file's next bytes.
  void add(std::span<const std::byte> bytes);
  std::string finish() &&;

 private:
  std::vector<std::byte> block_;
  std::string hashes_;
};

std::string checksum_of(const ByteSource& file, Workers& workers);

}  // namespace sfumato::package
