#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "devices/vulkan/memory.h"
#include "devices/vulkan/pipelines.h"

namespace sfumato::devices::vulkan {

struct Range {
  const std::shared_ptr<const Allocation>& allocation;
  uint64_t offset;
  uint64_t size;
};

/// Records commands into batches, which the device runs in order, each command after the one before has finished.
/// A batch keeps what it uses alive. One thread at a time may call this. Once it has failed, it always fails.
class Queue {
 public:
  explicit Queue(std::shared_ptr<const Context> context);
  /// Waits for what was submitted, and drops the rest.
  ~Queue();

  void upload(std::span<const std::byte> bytes, const Range& to);
  void download(const Range& from, std::span<std::byte> to);
  void dispatch(const Pipeline& pipeline, std::span<const Range> buffers, std::span<const int32_t> arguments,
                runtime::Grid grid);
  void submit();
  /// Whether at most `batches` of the submitted are unfinished, after sleeping a few milliseconds on each other one.
  bool catches_up(uint64_t batches);
  /// Sleeps until that is so.
  void catch_up(uint64_t batches);

  /// How many unfinished batches hold it.
  int64_t batches_using(const std::shared_ptr<const Allocation>& allocation) const;

 private:
  struct Download {
    uint64_t staged_at;
    std::span<std::byte> to;
  };

  struct Batch {
    explicit Batch(const std::shared_ptr<const Context>& context);
    /// Where in staging memory so many bytes go.
    uint64_t reserve(uint64_t bytes);

    Allocation staging;
    Owned<VkCommandPool> command_pool;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    Owned<VkDescriptorPool> descriptors;
    Owned<VkFence> fence;

    uint64_t staged = 0;
    uint32_t dispatches = 0;
    std::vector<Download> downloads;
    std::vector<std::shared_ptr<const Allocation>> used;
  };

  Batch& batch(uint64_t number) { return *batches_[number % batches_.size()]; }
  /// The batch to record one more command into, behind a barrier, with room for a dispatch and some staged bytes.
  Batch& next_command();
  void begin();
  void barrier(VkPipelineStageFlags stages, VkAccessFlags access);
  /// Copies between `range` and staging memory, in as many pieces as that takes.
  template <typename RecordPiece>
  void stage(const Range& range, uint64_t bytes, RecordPiece record);
  void retire();
  void check(VkResult result);

  std::shared_ptr<const Context> context_;
  const Context& vk_;
  VkQueue queue_ = VK_NULL_HANDLE;
  /// One being recorded, one running, and one for the device to go on with.
  std::array<std::optional<Batch>, 3> batches_;
  /// Counts of batches. The one being recorded, if any, is number `submitted_`.
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  bool recording_ = false;
  VkResult failure_ = VK_SUCCESS;
};

}  // namespace sfumato::devices::vulkan
