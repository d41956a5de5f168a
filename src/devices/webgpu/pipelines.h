#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "devices/webgpu/connection.h"

namespace sfumato::devices::webgpu {

/// WebGPU's default for the alignment of a uniform buffer's dynamic offset.
constexpr uint32_t kArgumentAlignment = 256;

/// What a kernel binds, as `codegen::write_wgsl` declares it. Kernels that agree in this share their bind groups.
struct Signature {
  uint32_t buffers = 0;
  /// A multiple of `kArgumentAlignment`.
  uint32_t argument_bytes = 0;

  auto operator<=>(const Signature&) const = default;
};

struct Pipeline {
  Signature signature;
  WGPUBindGroupLayout layout = nullptr;
  std::string source;
  /// Null until it has been compiled.
  Owned<WGPUComputePipeline> handle;
};

/// A device's pipelines, each compiled once. A driver takes long over one, so they wait until one of them is needed,
/// and are then compiled together on all cores.
class Pipelines {
 public:
  explicit Pipelines(Connection& connection) : connection_(connection) {}

  /// The result lives as long as this does.
  Pipeline& add(std::string_view source, Signature signature);
  /// Sees that `pipeline` has its handle.
  void complete(Pipeline& pipeline);

 private:
  WGPUBindGroupLayout layout_for(Signature signature);
  /// All of them, or none and why not.
  std::optional<std::string> compile_all(const std::vector<Pipeline*>& pipelines);
  Owned<WGPUComputePipeline> compile(const Pipeline& pipeline) const;

  Connection& connection_;
  std::map<Signature, Owned<WGPUBindGroupLayout>> layouts_;
  std::map<Hash, Pipeline> pipelines_;
  std::vector<Pipeline*> waiting_;
};

}  // namespace sfumato::devices::webgpu
