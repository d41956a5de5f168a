#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace sfumato::runtime {

/// A WebGPU binding must hold one element of the kernel's array, of up to 16 bytes. Views leave room for that.
uint64_t binding_bytes(uint64_t bytes);

/// WebGPU copies only whole words. This is a launch, of one task, that writes part of one.
struct WordPatch {
  static constexpr std::string_view kSource = R"(
struct Patch { index: u32, kept: u32, bits: u32 }
@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<uniform> change: Patch;
@compute @workgroup_size(1) fn run() { words[change.index] = (words[change.index] & change.kept) | change.bits; }
)";

  /// The part of the buffer to bind, and the uniform block.
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::array<int32_t, 4> arguments{};
};

/// An upload, as whole words and a patch for each ragged end.
struct WordUpload {
  /// Bindings must start on `alignment`.
  WordUpload(std::span<const std::byte> bytes, uint64_t to, uint64_t alignment);

  std::span<const std::byte> words;
  uint64_t offset = 0;
  std::vector<WordPatch> patches;
};

}  // namespace sfumato::runtime
