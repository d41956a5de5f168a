#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/matrix_atom.h"

namespace sfumato::target {

enum class Architecture : uint8_t { X86_64, AArch64, Cuda, Vulkan, Metal, WebGpu };

/// What a device can do. The device fills it in, or a preset stands in for an absent one. Passes, schedules and the
/// memory plan all obey it, so no limit is first met at run time.
struct Target {
  /// As `--target` spells it, such as `cpu:x86-64-v4`.
  std::string name;
  Architecture architecture = Architecture::X86_64;
  /// A CPU's instruction set, by LLVM's names: a processor, then any ",+extension". Kernels use nothing beyond it.
  std::string instruction_set;
  /// N in x86-64-vN, or in sm_N.
  int level = 1;
  /// For people.
  std::string vector_extension;

  /// Floats in the widest vector.
  int lanes = 4;
  /// A CPU's vector registers, or the floats that a GPU's thread can hold and still run well.
  int registers = 16;
  /// Whether one instruction widens f16 to f32.
  bool converts_halves = false;
  /// The cache that one core has to itself, which blocks are sized for.
  int64_t core_cache_bytes = int64_t{512} << 10;
  /// How many tasks run at once: a CPU's threads, or a GPU's multiprocessors. On a CPU it never changes a result.
  int workers = 1;

  /// The most threads, and shared memory, that one task may have on a GPU.
  int max_threads = 1;
  int64_t shared_bytes = 0;
  /// How many adjacent threads can surely shuffle values among themselves.
  int subgroup_size = 1;
  /// Whether kernels can write f16. Every target can read it.
  bool stores_halves = false;
  /// Whether copies into shared memory overlap with arithmetic.
  bool copies_asynchronously = false;
  /// At most one for each type of factor, all of one subgroup size. Kernels can write each of those types.
  std::vector<MatrixAtom> atoms;

  /// Whether element-wise work may be computed as a kernel loads its operand.
  bool fuses_into_loads = true;
  /// The most tensors that one kernel may read and write.
  int max_bindings = 31;
  /// The most that is allocated, or bound to a kernel, in one piece.
  uint64_t max_buffer_bytes = uint64_t{1} << 40;
  uint64_t buffer_alignment = 64;

  bool is_gpu() const { return architecture >= Architecture::Cuda; }
  std::optional<MatrixAtom> atom_for(DType factors) const;
  /// A CPU's dot products of bytes, if its instruction set has any that can beat its f32.
  std::optional<MatrixAtom> integer_atom() const;
  /// Those of `instruction_set`, without their signs.
  std::vector<std::string> extensions() const;
  /// How many output channels of a matrix or filter a CPU stores together.
  int64_t panel_width(int64_t outputs) const { return outputs <= lanes ? lanes : 2 * lanes; }
};

/// `cpu:x86-64`, `cpu:x86-64-v3` (AVX2), `cpu:x86-64-v4` (AVX-512) and `cpu:armv8-a` (NEON); then the same
/// with dot products of bytes, and with atoms for bf16. Within each kind they go from narrow to wide.
const std::vector<Target>& presets();
/// The plain `vulkan` and `webgpu` ask no more than their specifications guarantee.
const std::vector<Target>& gpu_presets();
/// Of either kind.
std::optional<Target> find_preset(std::string_view name);

/// For compute capability `level` / 10, from 7.5 on.
Target cuda_target(int level);

}  // namespace sfumato::target
