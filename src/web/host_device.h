#pragma once

#include <cstdint>
#include <map>

#include "base/hash.h"
#include "kernel/toolchain.h"
#include "runtime/device.h"

namespace sfumato::web {

/// The browser's WebGPU device, and its compiler: WGSL is all the binary that there is.
class HostDevice final : public runtime::Device, public kernel::Toolchain {
 public:
  /// WebGPU does not tell how much memory there is, so `memory_bytes` is the page's guess.
  HostDevice(std::string description, target::Target target, uint64_t memory_bytes);

  std::string description() const override { return description_; }
  const target::Target& target() const override { return target_; }
  uint64_t available_memory() const override;
  std::unique_ptr<runtime::Buffer> allocate(uint64_t bytes) override;
  std::unique_ptr<runtime::LoadedKernel> load(std::span<const std::byte> binary) override;
  void upload(std::span<const std::byte> bytes, runtime::BufferView to) override;
  void launch(const runtime::LoadedKernel& kernel, std::span<const runtime::BufferView> buffers,
              std::span<const int64_t> arguments, runtime::TaskRange tasks) override;
  void download(runtime::BufferView from, std::span<std::byte> to) override;
  void submit() override;
  bool wants_more() override;
  bool idle() override;

  /// Also has the browser begin on each pipeline, so that they compile while the weights load.
  std::vector<kernel::Binary> build(std::span<const kernel::Kernel> kernels) override;
  Counts counts() const override { return {.compiled = static_cast<int>(binaries_.size())}; }

  /// The host's number for it.
  static uint32_t number_of(const runtime::Buffer& buffer);

 private:
  const std::string description_;
  const target::Target target_;
  const uint64_t memory_bytes_;
  const uint32_t patch_pipeline_;
  uint64_t allocated_bytes_ = 0;
  std::map<Hash, kernel::Binary> binaries_;
};

}  // namespace sfumato::web
