#include "devices/vulkan/queue.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/shape.h"
#include "target/vulkan.h"

namespace sfumato::devices::vulkan {
namespace {

constexpr std::string_view kDoing = "run its commands";

constexpr uint32_t kMostDispatches = 256;
constexpr uint64_t kStagingBytes = uint64_t{16} << 20;
/// Enough for any device's uniform buffers, and no more than it lets one hold.
constexpr int64_t kStagingAlignment = 256;
constexpr uint64_t kMostArgumentBytes = 16384;

/// A lost device may still signal its fences, so a batch's last command writes this at the start of its staging memory.
constexpr uint32_t kReceipt = 0x600DF00D;

constexpr VkPipelineStageFlags kOurStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kOurWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kOurReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

template <typename Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace

Queue::Batch::Batch(const std::shared_ptr<const Context>& context) : staging(context, Purpose::Staging, kStagingBytes) {
  const Context& vk = *context;
  command_pool = vk.make(vk.vkCreateCommandPool, vk.vkDestroyCommandPool,
                         {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                          .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                          .queueFamilyIndex = vk.adapter.queue_family},
                         kDoing);
  const VkCommandBufferAllocateInfo one{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = *command_pool, .commandBufferCount = 1};
  vk.check(vk.vkAllocateCommandBuffers(vk.device, &one, &commands), kDoing);
  const std::array<VkDescriptorPoolSize, 2> sizes{
      {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kMostDispatches * vk.target.max_bindings},
       {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, kMostDispatches}}};
  descriptors = vk.make(vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool,
                        {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                         .maxSets = kMostDispatches,
                         .poolSizeCount = sizes.size(),
                         .pPoolSizes = sizes.data()},
                        kDoing);
  fence = vk.make(vk.vkCreateFence, vk.vkDestroyFence, {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, kDoing);
}

uint64_t Queue::Batch::reserve(uint64_t bytes) {
  return std::exchange(staged, staged + round_up(static_cast<int64_t>(bytes), kStagingAlignment));
}

Queue::Queue(std::shared_ptr<const Context> context) : context_(std::move(context)), vk_(*context_) {
  vk_.vkGetDeviceQueue(vk_.device, vk_.adapter.queue_family, 0, &queue_);
  for (std::optional<Batch>& slot : batches_) slot.emplace(context_);
}

Queue::~Queue() { vk_.vkQueueWaitIdle(queue_); }

void Queue::check(VkResult result) {
  if (failure_ == VK_SUCCESS) failure_ = result;
  vk_.check(failure_, kDoing);
}

void Queue::begin() {
  catch_up(batches_.size() - 1);
  Batch& next = batch(submitted_);
  check(vk_.vkResetFences(vk_.device, 1, &*next.fence));
  check(vk_.vkResetCommandPool(vk_.device, *next.command_pool, 0));
  check(vk_.vkResetDescriptorPool(vk_.device, *next.descriptors, 0));
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vk_.vkBeginCommandBuffer(next.commands, &info));
  std::memset(next.staging.mapped(), 0, sizeof kReceipt);
  next.staged = kStagingAlignment;
  next.dispatches = 0;
  recording_ = true;
}

void Queue::barrier(VkPipelineStageFlags stages, VkAccessFlags access) {
  const VkMemoryBarrier all{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = kOurWrites, .dstAccessMask = access};
  vk_.vkCmdPipelineBarrier(batch(submitted_).commands, kOurStages, stages, 0, 1, &all, 0, nullptr, 0, nullptr);
}

Queue::Batch& Queue::next_command() {
  check(VK_SUCCESS);
  const Batch& open = batch(submitted_);
  if (recording_ && (open.dispatches == kMostDispatches || open.staged + kMostArgumentBytes > kStagingBytes)) submit();
  if (!recording_) begin();
  // Nearly every kernel reads what the one before it wrote, so tracking each buffer would save few of these.
  barrier(kOurStages, kOurReads | kOurWrites);
  return batch(submitted_);
}

template <typename RecordPiece>
void Queue::stage(const Range& range, uint64_t bytes, RecordPiece record) {
  for (uint64_t done = 0; done < bytes;) {
    Batch& open = next_command();
    const uint64_t piece = std::min(bytes - done, kStagingBytes - open.staged);
    add_once(open.used, range.allocation);
    record(open, open.reserve(piece), done, piece);
    done += piece;
  }
}

void Queue::upload(std::span<const std::byte> bytes, const Range& to) {
  stage(to, bytes.size(), [&](Batch& open, uint64_t staged_at, uint64_t start, uint64_t size) {
    std::memcpy(open.staging.mapped() + staged_at, bytes.data() + start, size);
    const VkBufferCopy copy{.srcOffset = staged_at, .dstOffset = to.offset + start, .size = size};
    vk_.vkCmdCopyBuffer(open.commands, open.staging.buffer(), to.allocation->buffer(), 1, &copy);
  });
}

void Queue::download(const Range& from, std::span<std::byte> to) {
  stage(from, to.size(), [&](Batch& open, uint64_t staged_at, uint64_t start, uint64_t size) {
    const VkBufferCopy copy{.srcOffset = from.offset + start, .dstOffset = staged_at, .size = size};
    vk_.vkCmdCopyBuffer(open.commands, from.allocation->buffer(), open.staging.buffer(), 1, &copy);
    open.downloads.push_back({staged_at, to.subspan(start, size)});
  });
}

void Queue::dispatch(const Pipeline& pipeline, std::span<const Range> buffers, std::span<const int32_t> arguments,
                     runtime::Grid grid) {
  Batch& open = next_command();
  ++open.dispatches;
  const VkDescriptorSetAllocateInfo one{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = *open.descriptors,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &*pipeline.bindings};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vk_.vkAllocateDescriptorSets(vk_.device, &one, &set));

  std::vector<VkDescriptorBufferInfo> ranges;
  ranges.reserve(buffers.size() + 1);
  for (const Range& range : buffers) {
    add_once(open.used, range.allocation);
    ranges.push_back({range.allocation->buffer(), range.offset, whole_words(range.size)});
  }
  const auto pushed = arguments.first(std::min<size_t>(arguments.size(), target::kVulkanPushedIntegers));
  if (const auto rest = std::as_bytes(arguments.subspan(pushed.size())); !rest.empty()) {
    ensure(rest.size() <= kMostArgumentBytes, "a kernel has {} arguments", arguments.size());
    const uint64_t staged_at = open.reserve(rest.size());
    std::ranges::copy(rest, open.staging.mapped() + staged_at);
    ranges.push_back({open.staging.buffer(), staged_at, rest.size()});
  }
  std::vector<VkWriteDescriptorSet> writes(ranges.size());
  for (uint32_t binding = 0; binding < ranges.size(); ++binding) {
    const bool is_tensor = binding < buffers.size();
    writes[binding] = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = set,
        .dstBinding = binding,
        .descriptorCount = 1,
        .descriptorType = is_tensor ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
        .pBufferInfo = &ranges[binding]};
  }
  vk_.vkUpdateDescriptorSets(vk_.device, writes.size(), writes.data(), 0, nullptr);

  constexpr VkPipelineBindPoint kCompute = VK_PIPELINE_BIND_POINT_COMPUTE;
  vk_.vkCmdBindPipeline(open.commands, kCompute, *pipeline.handle);
  vk_.vkCmdBindDescriptorSets(open.commands, kCompute, *pipeline.layout, 0, 1, &set, 0, nullptr);
  vk_.vkCmdPushConstants(open.commands, *pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, pushed.size_bytes(),
                         pushed.data());
  vk_.vkCmdDispatch(open.commands, grid.width, grid.height, 1);
}

void Queue::submit() {
  check(VK_SUCCESS);
  if (!recording_) return;
  const Batch& open = batch(submitted_);
  barrier(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT);
  vk_.vkCmdFillBuffer(open.commands, open.staging.buffer(), 0, sizeof kReceipt, kReceipt);
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  check(vk_.vkEndCommandBuffer(open.commands));
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &open.commands};
  check(vk_.vkQueueSubmit(queue_, 1, &info, *open.fence));
  recording_ = false;
  ++submitted_;
}

bool Queue::catches_up(uint64_t batches) {
  constexpr uint64_t kNanoseconds = 5'000'000;
  check(VK_SUCCESS);
  while (submitted_ - finished_ > batches) {
    const VkResult result = vk_.vkWaitForFences(vk_.device, 1, &*batch(finished_).fence, VK_TRUE, kNanoseconds);
    if (result == VK_TIMEOUT) return false;
    check(result);
    retire();
  }
  return true;
}

void Queue::catch_up(uint64_t batches) {
  while (!catches_up(batches)) continue;
}

void Queue::retire() {
  Batch& oldest = batch(finished_);
  const std::byte* staged = oldest.staging.mapped();
  if (std::memcmp(staged, &kReceipt, sizeof kReceipt) != 0) check(VK_ERROR_DEVICE_LOST);
  for (const auto& [staged_at, to] : oldest.downloads) std::memcpy(to.data(), staged + staged_at, to.size());
  oldest.downloads.clear();
  oldest.used.clear();
  ++finished_;
}

int64_t Queue::batches_using(const std::shared_ptr<const Allocation>& allocation) const {
  return std::ranges::count_if(batches_,
                               [&](const auto& slot) { return std::ranges::count(slot->used, allocation) > 0; });
}

}  // namespace sfumato::devices::vulkan
