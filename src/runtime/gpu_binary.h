#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sfumato::runtime {

/// The start of a GPU kernel's binary. What the driver takes follows it: a cubin, SPIR-V, or MSL or WGSL text.
///
/// A task is a workgroup of `threads` x 1 x 1. The entry point is `kEntryPoint`, or in SPIR-V `main`; it takes its
/// buffers in order, then the block that `argument_block` makes.
struct GpuBinaryHeader {
  static constexpr std::array<char, 4> kMagic{'S', 'F', 'K', 'G'};
  static constexpr uint32_t kVersion = 1;
  static constexpr const char* kEntryPoint = "run";

  std::array<char, 4> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;
  /// The size that its subgroups must have, or zero if any will do.
  uint32_t subgroup_size = 0;
  uint32_t buffers = 0;
  uint32_t arguments = 0;
  uint32_t reserved = 0;
};

struct GpuBinary {
  GpuBinaryHeader header;
  std::span<const std::byte> code;
};

std::vector<std::byte> write_gpu_binary(const GpuBinary& binary);
/// The result's code points into `bytes`.
GpuBinary read_gpu_binary(std::span<const std::byte> bytes);

/// The first task, the number of tasks, then the kernel's own arguments, with zeros up to a multiple of four.
std::vector<int32_t> argument_block(int64_t first_task, int64_t tasks, std::span<const int64_t> arguments);

/// A grid within every API's limit of 65,535 a side. Workgroup (x, y) runs task number y * `width` + x of the launch,
/// if it has so many.
struct Grid {
  explicit Grid(int64_t tasks);

  uint32_t height;
  uint32_t width;
};

}  // namespace sfumato::runtime
