#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "devices/webgpu/api.h"
#include "os/expendable_thread.h"
#include "target/webgpu.h"

namespace sfumato::devices::webgpu {

/// A WebGPU device and its queue, with every way that they can fail turned into an Error. wgpu-native reports an error
/// during the call that causes it, so nothing here waits for one.
class Connection {
 public:
  /// `name` is the GPU's, for messages.
  Connection(const Api& functions, WGPUAdapter adapter, std::string name, const target::WebGpuAbilities& needs);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  WGPUDevice device() const { return device_; }
  WGPUQueue queue() const { return queue_; }

  /// Runs `calls` in error scopes, and gives the message of an error that they cause. That leaves the device usable.
  std::optional<std::string> attempt(const std::function<void()>& calls);
  /// Fails if the device is lost, or there has been an error outside `attempt`. It then always will.
  void check() const;

  /// Of `bytes` rounded up to 16, or null if there is no room.
  Owned<WGPUBuffer> try_create_buffer(uint64_t bytes, WGPUBufferUsage usage);
  Owned<WGPUBuffer> create_buffer(uint64_t bytes, WGPUBufferUsage usage);

  void submit(WGPUCommandBuffer commands);
  /// Makes the buffer readable once the batches submitted so far are done.
  void map(WGPUBuffer buffer, uint64_t bytes);
  /// Whether no more than so many batches are unfinished. It sleeps a little before it says no.
  bool is_within(int batches);
  void copy_mapped(WGPUBuffer buffer, uint64_t bytes, uint64_t offset, std::span<std::byte> to);

  const Api api;

 private:
  using Clock = std::chrono::steady_clock;

  /// For the calls in which wgpu-native aborts the process if the driver has lost the device.
  void guard(const std::function<void()>& calls);
  void record(WGPUErrorType type, const std::string& message);
  void record_loss(std::string_view detail);
  void record(Error error);
  Error out_of_memory(std::string_view detail) const;

  const std::string name_;
  mutable std::mutex error_mutex_;
  std::optional<Error> error_;
  os::ExpendableThread thread_;
  WGPUDevice device_ = nullptr;
  WGPUQueue queue_ = nullptr;
  int unfinished_batches_ = 0;
  int unfinished_maps_ = 0;
  Clock::time_point submitted_at_;
};

}  // namespace sfumato::devices::webgpu
