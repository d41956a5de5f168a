#include "runtime/tensor_memory.h"

#include "base/error.h"

namespace sfumato::runtime {

TensorMemory::TensorMemory(Device& device, std::vector<Band> bands) : device_(&device), bands_(std::move(bands)) {
  for (const Band& band : bands_) {
    views_.push_back({buffers_.emplace_back(device.allocate(band.bytes)).get(), 0, band.bytes});
  }
}

void TensorMemory::upload(std::span<const std::byte> from) {
  ensure(from.size() == bytes(), "{} bytes do not fill a tensor of {}", from.size(), bytes());
  for (size_t index = 0; index < bands_.size(); ++index) {
    device_->upload(from.subspan(bands_[index].first, bands_[index].bytes), views_[index]);
  }
}

void TensorMemory::download(std::span<std::byte> to) const {
  ensure(to.size() == bytes(), "a tensor of {} bytes does not fill {}", bytes(), to.size());
  for (size_t index = 0; index < bands_.size(); ++index) {
    device_->download(views_[index], to.subspan(bands_[index].first, bands_[index].bytes));
  }
}

}  // namespace sfumato::runtime
