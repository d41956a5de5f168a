#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "runtime/program.h"

namespace sfumato::runtime {

/// Device memory for a port: a buffer for each band.
class TensorMemory {
 public:
  TensorMemory(Device& device, std::vector<Band> bands);

  /// Of the tensor, which has no row twice.
  uint64_t bytes() const { return bands_.back().first + bands_.back().bytes; }
  std::span<const BufferView> views() const { return views_; }

  // The whole tensor, on the terms of the device's own transfers.
  void upload(std::span<const std::byte> from);
  void download(std::span<std::byte> to) const;

 private:
  Device* device_;
  std::vector<Band> bands_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<BufferView> views_;
};

}  // namespace sfumato::runtime
