#include "devices/webgpu/pipelines.h"

#include <algorithm>

#include "os/thread_pool.h"
#include "runtime/gpu_binary.h"

namespace sfumato::devices::webgpu {
namespace {

/// The standard demands this directive. wgpu-native has the feature, but rejects the directive.
std::string in_local_dialect(std::string source) {
  constexpr std::string_view kDirective = "enable subgroups;";
  if (const size_t at = source.find(kDirective); at != std::string::npos) source.erase(at, kDirective.size());
  return source;
}

}  // namespace

const Pipeline& Pipelines::add(std::string_view source, Signature signature) {
  const auto [entry, is_new] = pipelines_.try_emplace(hash_of(source), Pipeline{signature, layout_for(signature)});
  if (is_new) waiting_.push_back({&entry->second, in_local_dialect(std::string(source))});
  return entry->second;
}

void Pipelines::complete(const Pipeline& pipeline) {
  if (pipeline.handle != nullptr) return;
  std::vector<Owned<WGPUComputePipeline>> handles(waiting_.size());
  os::ThreadPool pool(std::min(os::usable_cores(), static_cast<int>(waiting_.size())));
  const std::optional<std::string> refusal = connection_.attempt([&] {
    pool.for_each(std::ssize(waiting_), [&](int64_t index, int) { handles[index] = compile(waiting_[index]); });
  });
  if (refusal) {
    fail(Fault::Environment,
         "WebGPU cannot compile a kernel ({}). Update the GPU's driver, or choose another --device.", *refusal);
  }
  for (size_t index = 0; index < waiting_.size(); ++index) waiting_[index].pipeline->handle = std::move(handles[index]);
  waiting_.clear();
}

WGPUBindGroupLayout Pipelines::layout_for(Signature signature) {
  Owned<WGPUBindGroupLayout>& layout = layouts_[signature];
  if (layout != nullptr) return layout;
  std::vector<WGPUBindGroupLayoutEntry> entries(signature.buffers + 1);
  for (uint32_t binding = 0; binding < entries.size(); ++binding) {
    entries[binding] = {nullptr, binding, WGPUShaderStage_Compute, {.type = WGPUBufferBindingType_Storage}};
  }
  entries.back().buffer = {.type = WGPUBufferBindingType_Uniform, .hasDynamicOffset = true};
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
  const Api& api = connection_.api;
  layout = {api.DeviceCreateBindGroupLayout(connection_.device(), &descriptor), api.BindGroupLayoutRelease};
  connection_.check();
  return layout;
}

Owned<WGPUComputePipeline> Pipelines::compile(const Source& source) const {
  const Api& api = connection_.api;
  const WGPUShaderSourceWGSL code{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(source.text)};
  const WGPUShaderModuleDescriptor shader{.nextInChain = &code.chain};
  const Owned<WGPUShaderModule> module(api.DeviceCreateShaderModule(connection_.device(), &shader),
                                       api.ShaderModuleRelease);
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &source.pipeline->layout};
  const Owned<WGPUPipelineLayout> layout(api.DeviceCreatePipelineLayout(connection_.device(), &groups),
                                         api.PipelineLayoutRelease);
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout, .compute = {.module = module, .entryPoint = view_of(runtime::GpuBinaryHeader::kEntryPoint)}};
  return {api.DeviceCreateComputePipeline(connection_.device(), &descriptor), api.ComputePipelineRelease};
}

}  // namespace sfumato::devices::webgpu
