#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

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
};

/// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

/// Reads the header and checks it against the file's size. Fails, saying what the file is, if it is anything else.
Archive read_safetensors(const std::shared_ptr<const ByteSource>& file);

uint64_t byte_count(const TensorInfo& info);

using Sink = std::function<void(std::span<const std::byte>)>;

struct TensorToWrite {
  std::string name;
  TensorInfo info;
  /// Hands over exactly the tensor's bytes, in pieces of any size.
  std::function<void(const Sink&)> produce;
};

/// All that comes before the tensors' bytes, which follow in the order given.
std::string safetensors_header(std::span<const TensorToWrite> tensors, const Metadata& metadata);
/// Holds no tensor in memory.
void write_safetensors(std::span<const TensorToWrite> tensors, const Metadata& metadata, const Sink& sink);

}  // namespace sfumato::formats
