#pragma once

#include <vector>

#include "kernel/builder.h"

namespace sfumato::schedule::cpu {

/// The three matrices of Winograd's F(tile, 3), from the Toom-Cook construction: with d a run of tile + 2 inputs and g
/// three taps, the tile's outputs are `output` (`filter` g * `input` d), where * multiplies point by point.
struct WinogradTransform {
  using Matrix = std::vector<std::vector<double>>;

  explicit WinogradTransform(int tile);

  Matrix input;
  Matrix filter;
  Matrix output;
};

/// Emits M X M^T for a square X given row by row, and hands each element of the result to `write` as it is made.
void emit_transform(const WinogradTransform::Matrix& matrix, const std::function<kernel::Value(int y, int x)>& read,
                    const std::function<void(int y, int x, kernel::Value)>& write);

}  // namespace sfumato::schedule::cpu
