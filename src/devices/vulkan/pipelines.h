#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/hash.h"
#include "devices/vulkan/context.h"
#include "runtime/gpu_binary.h"

namespace sfumato::devices::vulkan {

/// A kernel, as the driver has compiled it.
struct Pipeline {
  runtime::GpuBinaryHeader header;
  Owned<VkDescriptorSetLayout> bindings;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

/// Has the driver compile kernels in the background, on every core, and keeps them for as long as the device. Drivers
/// have their own caches on disk, so there is none here.
class Pipelines {
 public:
  explicit Pipelines(const Context& context) : context_(context) {}
  /// Waits only for those that have begun.
  ~Pipelines();

  /// Returns at once.
  std::shared_future<Pipeline> request(std::span<const std::byte> binary);

 private:
  void work();

  const Context& context_;
  std::map<Hash, std::shared_future<Pipeline>> known_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<Pipeline()>> waiting_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace sfumato::devices::vulkan
