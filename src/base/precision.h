#pragma once

#include <cstdint>

namespace sfumato {

/// How narrow a graph's stored values and the factors of its products may be. Sums, norm statistics, the softmax,
/// inputs and outputs are always f32.
enum class Precision : uint8_t {
  Single,
  Half,
  /// For networks that overflow f16: only what a norm has just bounded is f16. The rest is bf16 or f32.
  HalfAfterNorms,
  /// For CPUs: only factors are narrowed, to bf16.
  BrainFloat,
  /// For CPUs: only the factors of each step's Linears are narrowed, to 8-bit integers with scales.
  Integer,
};

}  // namespace sfumato
