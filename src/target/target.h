#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::target {

enum class Architecture : uint8_t { X86_64, AArch64 };

/// What a device can do. The device fills it in, or a preset stands in for an absent one. Passes, schedules and the
/// memory plan all obey it, so no limit is first met at run time.
struct Target {
  /// As `--target` spells it, such as `cpu:x86-64-v4`.
  std::string name;
  Architecture architecture = Architecture::X86_64;
  /// The instruction set, by LLVM's name for it. Kernels use nothing beyond it.
  std::string instruction_set;
  /// N in x86-64-vN.
  int level = 1;
  /// For people.
  std::string vector_extension;

  /// Floats in a vector register, and how many such registers there are.
  int lanes = 4;
  int registers = 16;
  /// Whether one instruction widens f16 to f32.
  bool converts_halves = false;
  /// The cache that one core has to itself, which blocks are sized for.
  int64_t core_cache_bytes = int64_t{512} << 10;
  /// How many tasks run at once. It shapes launches, and never kernels or results.
  int workers = 1;

  /// Whether element-wise work may be computed as a kernel loads its operand.
  bool fuses_into_loads = true;
  /// The most tensors that one kernel may read and write.
  int max_bindings = 31;
  /// Passes make no weight larger than this.
  uint64_t max_buffer_bytes = uint64_t{1} << 40;
  uint64_t buffer_alignment = 64;

  /// How many output channels of a matrix or filter are stored together.
  int64_t panel_width(int64_t outputs) const { return outputs <= lanes ? lanes : 2 * lanes; }
};

/// `cpu:x86-64`, `cpu:x86-64-v3` (AVX2), `cpu:x86-64-v4` (AVX-512) and `cpu:armv8-a` (NEON).
const std::vector<Target>& presets();
std::optional<Target> find_preset(std::string_view name);

}  // namespace sfumato::target
