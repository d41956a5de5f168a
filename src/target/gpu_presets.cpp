#include "target/target.h"

namespace sfumato::target {
namespace {

constexpr int64_t kKiB = 1024;
constexpr uint64_t kMiB = kKiB * kKiB;

/// What every GPU offers: Vulkan 1.1's required limits.
Target least_gpu(std::string name, Architecture architecture) {
  return {.name = std::move(name),
          .architecture = architecture,
          .registers = 128,
          .workers = 16,
          .max_threads = 128,
          .shared_bytes = 16 * kKiB,
          // Work fused into loads would be repeated for every tile that reads it, and defeats asynchronous copies.
          .fuses_into_loads = false,
          .max_bindings = 4,
          .max_buffer_bytes = 128 * kMiB,
          .buffer_alignment = 256};
}

/// Within Vulkan's 2024 roadmap profile, but for the shared memory, which is that of 2026.
Target vulkan_with_halves(std::string name) {
  Target target = least_gpu(std::move(name), Architecture::Vulkan);
  target.max_threads = 256;
  target.shared_bytes = 32 * kKiB;
  target.subgroup_size = 4;
  target.stores_halves = true;
  target.max_bindings = 16;
  return target;
}

Target vulkan_with_matrices() {
  Target target = vulkan_with_halves("vulkan:matrix");
  target.atoms = {{.rows = 16, .columns = 16, .depth = 16, .threads = 32}};
  return target;
}

/// Apple silicon.
Target metal() {
  Target target = least_gpu("metal", Architecture::Metal);
  target.registers = 96;
  target.max_threads = 256;
  target.shared_bytes = 32 * kKiB;
  target.subgroup_size = 32;
  target.stores_halves = true;
  target.atoms = {{.rows = 8, .columns = 8, .depth = 8, .threads = 32}};
  target.max_bindings = 30;  // The arguments take the last of 31.
  target.max_buffer_bytes = 2048 * kMiB;
  return target;
}

Target webgpu(std::string name, bool stores_halves) {
  Target target = least_gpu(std::move(name), Architecture::WebGpu);
  target.max_threads = 256;
  target.stores_halves = stores_halves;
  target.max_bindings = 8;
  return target;
}

/// The most that a block may opt in to, from the CUDA C++ Programming Guide's table of compute capabilities.
int64_t cuda_shared_bytes(int level) {
  if (level < 80) return 64 * kKiB;
  if (level == 80 || level == 87) return 163 * kKiB;
  return level >= 90 && level < 120 ? 227 * kKiB : 99 * kKiB;
}

}  // namespace

Target cuda_target(int level) {
  Target target = least_gpu("cuda:sm_" + std::to_string(level), Architecture::Cuda);
  target.level = level;
  target.registers = 255;
  target.workers = 64;
  target.max_threads = 1024;
  target.shared_bytes = cuda_shared_bytes(level);
  target.subgroup_size = 32;
  target.stores_halves = true;
  target.copies_asynchronously = level >= 80;
  MatrixAtom atom{.rows = 16, .columns = 8, .depth = 16, .threads = 32, .known_layout = true};
  target.atoms = {atom};
  atom.factors = DType::BF16;
  if (level >= 80) target.atoms.push_back(atom);
  target.max_bindings = 31;
  target.max_buffer_bytes = 2048 * kMiB;  // So that an index into any tensor fits 32 bits.
  return target;
}

const std::vector<Target>& gpu_presets() {
  static const std::vector<Target> all{
      cuda_target(75),
      cuda_target(80),
      cuda_target(86),
      cuda_target(89),
      cuda_target(90),
      cuda_target(100),
      cuda_target(120),
      least_gpu("vulkan", Architecture::Vulkan),
      vulkan_with_halves("vulkan:f16"),
      vulkan_with_matrices(),
      metal(),
      webgpu("webgpu", false),
      webgpu("webgpu:f16", true),
  };
  return all;
}

}  // namespace sfumato::target
