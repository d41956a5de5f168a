#pragma once

#include <string_view>
#include <utility>

#include "devices/vulkan/adapter.h"

namespace sfumato::devices::vulkan {

/// An object of a device, destroyed with this.
template <typename Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy) : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_) destroy_(device_, handle_, nullptr);
  }

  const Handle& operator*() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

/// A logical device and its functions, with only those features enabled that its target needs.
class Context : public VolkDeviceTable {
 public:
  Context(Adapter opened, target::Target kept);
  Context(const Context&) = delete;
  ~Context();

  /// Fails with the cause and the fix, unless the result is a success. `doing` follows "could not".
  void check(VkResult result, std::string_view doing) const;

  template <typename Handle, typename Info>
  Owned<Handle> make(VkResult(VKAPI_PTR* create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     typename Owned<Handle>::Destroy destroy, const Info& info, std::string_view doing) const {
    Handle handle = VK_NULL_HANDLE;
    check(create(device, &info, nullptr, &handle), doing);
    return {device, handle, destroy};
  }

  const Adapter adapter;
  const target::Target target;
  VkDevice device = VK_NULL_HANDLE;
};

}  // namespace sfumato::devices::vulkan
