#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "base/dtype.h"

namespace sfumato::onnx {

/// One of ONNX Runtime's execution providers.
enum class Provider : uint8_t { DirectMl, Cuda };

/// Which ops a model may be written in. The limits are those of the providers' kernels.
struct Dialect {
  /// With none, only the standard's ops.
  std::optional<Provider> provider;
  /// Of weights and values.
  DType dtype = DType::F32;
  /// Whether a fused attention must be f32, because its scores would overflow f16. The standard one's always are f32.
  bool widens_attention = false;

  bool fuses() const { return provider.has_value(); }
  /// The standard's Conv and InstanceNormalization take channels first.
  bool has_channels_last() const { return fuses(); }
  DType attention_type() const { return widens_attention ? DType::F32 : dtype; }
  /// Whether MultiHeadAttention takes its projections as one tensor. CUDA's does only in its kernels for matrix units.
  bool packs_projections(int64_t head_width) const {
    return fuses() && attention_type() == DType::F16 && head_width % 8 == 0;
  }
  /// Whether GroupNorm takes only groups of an even number of channels.
  bool needs_even_groups() const { return provider == Provider::Cuda; }
  /// CUDA's GroupNorm takes only an f32 scale and shift, which DirectML's would widen to a whole image.
  DType group_norm_weight_type() const { return provider == Provider::Cuda ? DType::F32 : dtype; }
  bool has_skip_group_norm() const { return provider == Provider::Cuda; }
  /// By the width of their operands.
  bool has_bias_add(int64_t width) const { return takes(width, {320, 640, 1280}); }
  bool has_bias_split_gelu(int64_t width) const { return takes(width, {2560, 5120, 6144, 10240, 12288}); }

 private:
  bool takes(int64_t width, std::initializer_list<int64_t> on_cuda) const {
    return provider == Provider::Cuda ? std::ranges::count(on_cuda, width) > 0 : fuses();
  }
};

}  // namespace sfumato::onnx
