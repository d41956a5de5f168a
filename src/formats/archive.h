#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/byte_source.h"
#include "base/tensor_source.h"

namespace sfumato::formats {

/// Where a tensor's row-major bytes are. They need not be aligned.
struct StoredTensor {
  TensorInfo info;
  std::shared_ptr<const ByteSource> file;
  uint64_t offset = 0;
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;
using Metadata = std::map<std::string, std::string, std::less<>>;

/// The table of contents of one file, or of several shards.
struct Archive {
  std::string name;
  StoredTensors tensors;
  Metadata metadata;
  /// As `inspect` calls it: "safetensors", "gguf" or "pytorch".
  std::string_view format = "safetensors";
};

// Limits on a file of any format.
constexpr size_t kMaxTensorRank = 16;
/// Tensors and metadata together.
constexpr size_t kMaxArchiveEntries = 100'000;
/// For extents, strides and offsets: far beyond any file, and far enough below 2^63 that sums and products with an
/// element's size cannot overflow.
constexpr uint64_t kMaxElements = uint64_t{1} << 56;

/// Stops growing just past `kMaxElements` elements, instead of overflowing.
uint64_t byte_count(const TensorInfo& info);

}  // namespace sfumato::formats
