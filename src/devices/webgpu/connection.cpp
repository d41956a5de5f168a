#include "devices/webgpu/connection.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>
#include <tuple>
#include <vector>

#include "base/byte_count.h"
#include "base/shape.h"

namespace sfumato::devices::webgpu {
namespace {

// wgpu-native passes on most of these as validation errors, so only the words tell.
bool tells_of_loss(std::string_view message) { return message.find("device is lost") != std::string_view::npos; }
bool tells_of_no_memory(std::string_view message) { return message.find("ot enough memory") != std::string_view::npos; }

WGPULimits limits_for(const target::WebGpuAbilities& needs) {
  WGPULimits limits;
  std::memset(&limits, 0xff, sizeof limits);  // WGPU_LIMIT_U32_UNDEFINED and its like, which ask for the defaults.
  limits.nextInChain = nullptr;
  limits.maxBufferSize = needs.max_buffer_size;
  limits.maxStorageBufferBindingSize = needs.max_storage_buffer_binding_size;
  limits.maxStorageBuffersPerShaderStage = needs.max_storage_buffers_per_shader_stage;
  limits.maxComputeWorkgroupStorageSize = needs.max_compute_workgroup_storage_size;
  limits.maxComputeInvocationsPerWorkgroup = needs.max_compute_invocations_per_workgroup;
  limits.maxComputeWorkgroupSizeX = needs.max_compute_workgroup_size_x;
  return limits;
}

std::vector<WGPUFeatureName> features_for(const target::WebGpuAbilities& needs) {
  std::vector<WGPUFeatureName> features;
  if (needs.shader_f16) features.push_back(WGPUFeatureName_ShaderF16);
  if (needs.subgroups) features.push_back(static_cast<WGPUFeatureName>(WGPUNativeFeature_Subgroup));
  return features;
}

WGPUDevice request_device(const Api& api, WGPUAdapter adapter, const WGPUDeviceDescriptor& descriptor,
                          std::string_view name) {
  struct Answer {
    WGPUDevice device = nullptr;
    std::string refusal;
  } answer;
  const auto keep = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* result, void*) {
    *static_cast<Answer*>(result) = {device, text_of(message)};
  };
  api.AdapterRequestDevice(adapter, &descriptor, {nullptr, WGPUCallbackMode_AllowSpontaneous, keep, &answer});
  if (answer.device == nullptr) {
    fail(Fault::Environment, "WebGPU cannot open {} ({}). Update its driver, or choose another --device.", name,
         answer.refusal);
  }
  return answer.device;
}

}  // namespace

Connection::Connection(const Api& functions, WGPUAdapter adapter, std::string name,
                       const target::WebGpuAbilities& needs)
    : api(functions), name_(std::move(name)) {
  const WGPULimits limits = limits_for(needs);
  const std::vector<WGPUFeatureName> features = features_for(needs);
  const auto on_loss = [](const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView message, void* self, void*) {
    static_cast<Connection*>(self)->record_loss(text_of(message));
  };
  const auto on_error = [](const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void* self, void*) {
    static_cast<Connection*>(self)->record(type, text_of(message));
  };
  device_ = request_device(api, adapter,
                           {.requiredFeatureCount = features.size(),
                            .requiredFeatures = features.data(),
                            .requiredLimits = &limits,
                            .deviceLostCallbackInfo = {nullptr, WGPUCallbackMode_AllowSpontaneous, on_loss, this},
                            .uncapturedErrorCallbackInfo = {nullptr, on_error, this}},
                           name_);
  queue_ = api.DeviceGetQueue(device_);
}

// Releasing polls. After an abort the device is left as it is.
Connection::~Connection() {
  std::ignore = thread_.run([&] {
    api.DeviceRelease(device_);
    api.QueueRelease(queue_);
  });
}

std::optional<std::string> Connection::attempt(const std::function<void()>& calls) {
  constexpr std::array kFilters{WGPUErrorFilter_Validation, WGPUErrorFilter_OutOfMemory};
  std::optional<std::string> caught;
  const auto keep = [](WGPUPopErrorScopeStatus, WGPUErrorType type, WGPUStringView message, void* result, void*) {
    auto& first = *static_cast<std::optional<std::string>*>(result);
    if (type != WGPUErrorType_NoError && !first) first = text_of(message);
  };
  for (const WGPUErrorFilter filter : kFilters) api.DevicePushErrorScope(device_, filter);
  calls();
  for (size_t open = kFilters.size(); open > 0; --open) {
    api.DevicePopErrorScope(device_, {nullptr, WGPUCallbackMode_AllowSpontaneous, keep, &caught});
  }
  if (caught && tells_of_loss(*caught)) record_loss(*caught);
  check();
  return caught;
}

void Connection::guard(const std::function<void()>& calls) {
  check();
  if (!thread_.run(calls)) record_loss("wgpu-native gave up");
  check();
}

void Connection::check() const {
  const std::lock_guard lock(error_mutex_);
  if (error_) fail_with_message(error_->fault(), error_->what());
}

Owned<WGPUBuffer> Connection::try_create_buffer(uint64_t bytes, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = static_cast<uint64_t>(round_up(bytes, 16))};
  Owned<WGPUBuffer> buffer;
  if (attempt([&] { buffer = {api.DeviceCreateBuffer(device_, &descriptor), api.BufferRelease}; })) return {};
  return buffer;
}

Owned<WGPUBuffer> Connection::create_buffer(uint64_t bytes, WGPUBufferUsage usage) {
  Owned<WGPUBuffer> buffer = try_create_buffer(bytes, usage);
  if (buffer == nullptr) fail_with_message(Fault::Environment, out_of_memory(format_bytes(bytes)).what());
  return buffer;
}

void Connection::submit(WGPUCommandBuffer commands) {
  const auto on_done = [](WGPUQueueWorkDoneStatus, void* self, void*) {
    --static_cast<Connection*>(self)->unfinished_batches_;
  };
  guard([&] {
    api.QueueSubmit(queue_, 1, &commands);
    ++unfinished_batches_;
    api.QueueOnSubmittedWorkDone(queue_, {nullptr, WGPUCallbackMode_AllowProcessEvents, on_done, this});
  });
  submitted_at_ = Clock::now();
}

void Connection::map(WGPUBuffer buffer, uint64_t bytes) {
  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView message, void* self, void*) {
    --static_cast<Connection*>(self)->unfinished_maps_;
    if (status != WGPUMapAsyncStatus_Success) static_cast<Connection*>(self)->record_loss(text_of(message));
  };
  ++unfinished_maps_;
  api.BufferMapAsync(buffer, WGPUMapMode_Read, 0, bytes,
                     {nullptr, WGPUCallbackMode_AllowProcessEvents, on_mapped, this});
  check();
}

// wgpu-native can only wait without a time limit. The pause grows with the wait, so that it adds little to it.
bool Connection::is_within(int batches) {
  using namespace std::chrono_literals;
  const auto is_reached = [&] { return unfinished_batches_ <= batches && (batches > 0 || unfinished_maps_ == 0); };
  check();
  if (is_reached()) return true;
  guard([&] {
    api.DevicePoll(device_, false, nullptr);
    if (is_reached()) return;
    std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - submitted_at_) / 16, 50us, 2ms));
    api.DevicePoll(device_, false, nullptr);
  });
  return is_reached();
}

void Connection::copy_mapped(WGPUBuffer buffer, uint64_t bytes, uint64_t offset, std::span<std::byte> to) {
  guard([&] {
    const auto* mapped = static_cast<const std::byte*>(api.BufferGetConstMappedRange(buffer, 0, bytes));
    if (mapped == nullptr) return record_loss("a result cannot be read");
    std::copy_n(mapped + offset, to.size(), to.begin());
  });
}

void Connection::record(WGPUErrorType type, const std::string& message) {
  if (tells_of_loss(message)) return record_loss(message);
  if (type == WGPUErrorType_OutOfMemory || tells_of_no_memory(message)) return record(out_of_memory("a request"));
  record({Fault::Internal, "WebGPU refused a call: " + message});
}

void Connection::record_loss(std::string_view detail) {
  record({Fault::Environment,
          fmt::format("WebGPU lost the device {} ({}). It may have been reset or run out of memory. Close other "
                      "programs that use it and try again, or choose another --device.",
                      name_, detail)});
}

// Later errors only follow from the first.
void Connection::record(Error error) {
  const std::lock_guard lock(error_mutex_);
  if (!error_) error_ = std::move(error);
}

Error Connection::out_of_memory(std::string_view detail) const {
  return {Fault::Environment, fmt::format("out of memory: {} refused {}. WebGPU does not tell how much is free, so "
                                          "give a figure with --max-memory, or close other programs that use it.",
                                          name_, detail)};
}

}  // namespace sfumato::devices::webgpu
