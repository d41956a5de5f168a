#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/blocks.h"
#include "base/dtype.h"
#include "base/shape.h"

namespace sfumato {

struct TensorInfo {
  DType dtype = DType::F32;
  Dims dims;
  /// If its file holds it quantised. It is decoded as it is read, so `dtype` is then F32.
  std::optional<BlockType> blocks;
};

/// Named tensors, wherever they are kept. Reads may come from several threads at once.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// Null when there is no such tensor.
  virtual const TensorInfo* find(std::string_view name) const = 0;
  /// Fills `out` with the tensor's row-major bytes from `byte_offset` on.
  virtual void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const = 0;

  /// The same for the blocks of a tensor that has them, as its file holds them. Returns false if it cannot give those.
  virtual bool read_blocks(std::string_view /*name*/, uint64_t /*byte_offset*/, std::span<std::byte> /*out*/) const {
    return false;
  }
  /// Every tensor's, if they can be listed.
  virtual std::vector<std::string> names() const { return {}; }
  /// What messages call a tensor, such as "model.safetensors: tensor 'x'".
  virtual std::string describe(std::string_view name) const;

  /// A tensor that is known to exist.
  const TensorInfo& info(std::string_view name) const;
  std::vector<float> read_floats(std::string_view name) const;
  /// Fills `out` with the elements from `first` on.
  void read_floats(std::string_view name, int64_t first, std::span<float> out) const;
};

}  // namespace sfumato
