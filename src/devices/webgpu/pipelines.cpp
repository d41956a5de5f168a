#include "devices/webgpu/pipelines.h"

#include <algorithm>
#include <utility>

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

Pipeline& Pipelines::add(std::string_view source, Signature signature) {
  const auto [entry, is_new] = pipelines_.try_emplace(hash_of(source), Pipeline{signature, layout_for(signature)});
  if (is_new) waiting_.emplace_back(&entry->second)->source = in_local_dialect(std::string(source));
  return entry->second;
}

void Pipelines::complete(Pipeline& pipeline) {
  if (pipeline.handle != nullptr) return;
  if (!waiting_.empty()) compile_all(std::exchange(waiting_, {}));
  if (pipeline.handle != nullptr) return;
  // Again by itself, so that it does not fail for another's fault.
  if (const std::optional<std::string> refusal = compile_all({&pipeline})) {
    fail(Fault::Environment,
         "WebGPU cannot compile a kernel ({}). Update the GPU's driver, or choose another --device.", *refusal);
  }
}

std::optional<std::string> Pipelines::compile_all(const std::vector<Pipeline*>& pipelines) {
  std::vector<Owned<WGPUComputePipeline>> handles(pipelines.size());
  os::ThreadPool pool(std::min(os::usable_cores(), static_cast<int>(pipelines.size())));
  std::optional<std::string> refusal = connection_.attempt([&] {
    pool.for_each(std::ssize(pipelines), [&](int64_t index, int) { handles[index] = compile(*pipelines[index]); });
  });
  if (refusal) return refusal;
  for (size_t index = 0; index < pipelines.size(); ++index) pipelines[index]->handle = std::move(handles[index]);
  return std::nullopt;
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

Owned<WGPUComputePipeline> Pipelines::compile(const Pipeline& pipeline) const {
  const Api& api = connection_.api;
  const WGPUShaderSourceWGSL code{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(pipeline.source)};
  const WGPUShaderModuleDescriptor shader{.nextInChain = &code.chain};
  const Owned<WGPUShaderModule> module(api.DeviceCreateShaderModule(connection_.device(), &shader),
                                       api.ShaderModuleRelease);
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &pipeline.layout};
  const Owned<WGPUPipelineLayout> layout(api.DeviceCreatePipelineLayout(connection_.device(), &groups),
                                         api.PipelineLayoutRelease);
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout, .compute = {.module = module, .entryPoint = view_of(runtime::GpuBinaryHeader::kEntryPoint)}};
  return {api.DeviceCreateComputePipeline(connection_.device(), &descriptor), api.ComputePipelineRelease};
}

}  // namespace sfumato::devices::webgpu
