#include "devices/vulkan/pipelines.h"

#include <cstring>

#include "base/error.h"
#include "os/thread_pool.h"
#include "target/vulkan.h"

namespace sfumato::devices::vulkan {
namespace {

constexpr std::string_view kDoing = "compile a kernel";

void ensure_fits(const runtime::GpuBinaryHeader& header, const target::Target& target) {
  const bool has_subgroups =
      header.subgroup_size == 0 || (!target.atoms.empty() && target.atoms[0].threads == header.subgroup_size);
  ensure(header.threads <= target.max_threads && header.shared_bytes <= target.shared_bytes &&
             header.buffers <= target.max_bindings && has_subgroups,
         "a kernel of {} threads, {} shared bytes and {} buffers does not fit {}", header.threads, header.shared_bytes,
         header.buffers, target.name);
}

void make_layout(const Context& vk, Pipeline& pipeline) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  bindings.reserve(pipeline.header.buffers + 1);
  for (uint32_t binding = 0; binding < pipeline.header.buffers; ++binding) {
    bindings.push_back({binding, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  if (2 + pipeline.header.arguments > target::kVulkanPushedIntegers) {
    bindings.push_back({pipeline.header.buffers, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  pipeline.bindings = vk.make(vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout,
                              {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                               .bindingCount = static_cast<uint32_t>(bindings.size()),
                               .pBindings = bindings.data()},
                              kDoing);
  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, target::kVulkanPushedIntegers * sizeof(int32_t)};
  pipeline.layout = vk.make(vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                             .setLayoutCount = 1,
                             .pSetLayouts = &*pipeline.bindings,
                             .pushConstantRangeCount = 1,
                             .pPushConstantRanges = &arguments},
                            kDoing);
}

Pipeline compile(const Context& vk, const runtime::GpuBinaryHeader& header, const std::vector<uint32_t>& code) {
  Pipeline pipeline{header};
  make_layout(vk, pipeline);
  const Owned<VkShaderModule> module =
      vk.make(vk.vkCreateShaderModule, vk.vkDestroyShaderModule,
              {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size() * 4, .pCode = code.data()},
              kDoing);
  VkPipelineShaderStageCreateInfo stage{.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                        .module = *module,
                                        .pName = "main"};

  // A kernel with an atom needs its own subgroup size. For any other the driver chooses.
  const SubgroupSizes& subgroups = vk.adapter.subgroups;
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = header.subgroup_size};
  if (header.subgroup_size != 0) {
    stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (subgroups.can_choose) chain(stage, required);
  } else if (subgroups.can_fill) {
    stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT;
    if (header.threads % subgroups.most == 0) stage.flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }

  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .stage = stage, .layout = *pipeline.layout};
  VkPipeline handle = VK_NULL_HANDLE;
  vk.check(vk.vkCreateComputePipelines(vk.device, VK_NULL_HANDLE, 1, &info, nullptr, &handle), kDoing);
  pipeline.handle = {vk.device, handle, vk.vkDestroyPipeline};
  return pipeline;
}

}  // namespace

Pipelines::~Pipelines() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::shared_future<Pipeline> Pipelines::request(std::span<const std::byte> binary) {
  const Hash key = hash_of(binary);
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const auto [header, bytes] = runtime::read_gpu_binary(binary);
  ensure_fits(header, context_.target);
  std::vector<uint32_t> code(bytes.size() / 4);
  constexpr uint32_t kSpirvMagic = 0x07230203;
  if (!code.empty()) std::memcpy(code.data(), bytes.data(), code.size() * 4);
  ensure(!code.empty() && code[0] == kSpirvMagic, "Vulkan was given a kernel that is not SPIR-V");

  waiting_.emplace_back([this, header, code = std::move(code)]() mutable {
    // A future keeps its task alive, so the task lets go of the code.
    return compile(context_, header, std::exchange(code, {}));
  });
  static const int cores = os::usable_cores();
  if (std::ssize(threads_) < cores) threads_.emplace_back([this] { work(); });
  wake_.notify_one();
  return known_[key] = waiting_.back().get_future();
}

void Pipelines::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    wake_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    std::packaged_task<Pipeline()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace sfumato::devices::vulkan
