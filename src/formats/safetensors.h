#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "formats/archive.h"

namespace sfumato::formats {

/// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

/// Reads the header and checks it against the file's size. Fails, saying what the file is, if it is anything else.
Archive read_safetensors(const std::shared_ptr<const ByteSource>& file);

using Sink = std::function<void(std::span<const std::byte>)>;

struct TensorToWrite {
  std::string name;
  TensorInfo info;
  /// Hands over exactly the tensor's bytes, in pieces of any size.
  std::function<void(const Sink&)> produce;

  /// Produces them, and checks their number.
  void write_to(const Sink& sink) const;
};

/// All that comes before the tensors' bytes, which follow in the order given.
std::string safetensors_header(std::span<const TensorToWrite> tensors, const Metadata& metadata);
/// Holds no tensor in memory.
void write_safetensors(std::span<const TensorToWrite> tensors, const Metadata& metadata, const Sink& sink);

}  // namespace sfumato::formats
