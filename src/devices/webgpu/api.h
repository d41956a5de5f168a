#pragma once

#include <wgpu.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace sfumato::devices::webgpu {

// clang-format off
#define SFUMATO_WEBGPU_FUNCTIONS(X)                                                                                    \
  X(CreateInstance) X(InstanceEnumerateAdapters) X(InstanceRelease)                                                    \
  X(AdapterGetInfo) X(AdapterInfoFreeMembers) X(AdapterGetLimits) X(AdapterHasFeature) X(AdapterRequestDevice)         \
  X(AdapterRelease)                                                                                                    \
  X(DeviceGetQueue) X(DevicePoll) X(DevicePushErrorScope) X(DevicePopErrorScope) X(DeviceDestroy) X(DeviceRelease)     \
  X(QueueWriteBuffer) X(QueueSubmit) X(QueueOnSubmittedWorkDone) X(QueueRelease)                                       \
  X(DeviceCreateBuffer) X(BufferMapAsync) X(BufferGetConstMappedRange) X(BufferRelease)                                \
  X(DeviceCreateShaderModule) X(ShaderModuleRelease)                                                                   \
  X(DeviceCreateBindGroupLayout) X(BindGroupLayoutRelease)                                                             \
  X(DeviceCreatePipelineLayout) X(PipelineLayoutRelease)                                                               \
  X(DeviceCreateComputePipeline) X(ComputePipelineRelease)                                                             \
  X(DeviceCreateBindGroup) X(BindGroupRelease)                                                                         \
  X(DeviceCreateCommandEncoder) X(CommandEncoderBeginComputePass) X(CommandEncoderCopyBufferToBuffer)                  \
  X(CommandEncoderFinish) X(CommandEncoderRelease) X(CommandBufferRelease)                                             \
  X(ComputePassEncoderSetPipeline) X(ComputePassEncoderSetBindGroup) X(ComputePassEncoderDispatchWorkgroups)           \
  X(ComputePassEncoderEnd) X(ComputePassEncoderRelease)
// clang-format on

/// The functions of wgpu-native that we call, less their prefix.
struct Api {
#define SFUMATO_DECLARE(name) decltype(&wgpu##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  SFUMATO_WEBGPU_FUNCTIONS(SFUMATO_DECLARE)
#undef SFUMATO_DECLARE
};

/// From the library that SFUMATO_WGPU_NATIVE names, or else the bundled one or the system's.
Api load_api();

/// An object and the function that releases it. WebGPU keeps it for as long as any work still uses it.
template <typename Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Handle handle, void (*release)(Handle)) : handle_(handle, release) {}

  operator Handle() const { return handle_.get(); }

 private:
  std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)> handle_{nullptr, nullptr};
};

inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }
/// On one line, however the library laid it out.
std::string text_of(WGPUStringView view);

}  // namespace sfumato::devices::webgpu
