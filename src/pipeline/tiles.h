#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.h"

namespace sfumato::pipeline {

inline constexpr int64_t kColours = 3;

/// What one cell of a latent is, on one side of a network: a square of `factor` by `factor` pixels.
struct Cell {
  int64_t factor = 1;
  int64_t channels = 0;

  Shape covering(const Shape& cells) const {
    return {cells.batch, cells.height * factor, cells.width * factor, channels};
  }
};

/// Covers one latent with equal tiles that overlap by at least a quarter, and fades a network's results for them into
/// each other.
class Tiles {
 public:
  Tiles(const Shape& latent, const Shape& tile, Cell input, Cell output);
  /// For a decoder.
  Tiles(const Shape& latent, const Shape& tile, int64_t factor)
      : Tiles(latent, tile, {1, latent.channels}, {factor, kColours}) {}

  int64_t count() const { return std::ssize(down_.starts) * std::ssize(across_.starts); }
  std::vector<float> cut(std::span<const float> input, int64_t index) const;
  /// Adds the share of a tile's result to the whole, which starts empty.
  void blend(std::vector<float> result, int64_t index, std::vector<float>& whole) const;

 private:
  struct Axis {
    Axis(int64_t extent, int64_t side, int64_t factor);
    /// That tile number `index` has in its own pixel `at`. The tiles' shares of a pixel add up to 1.
    float share(int64_t index, int64_t at) const;

    int64_t pixels_in_tile;
    /// In the output's pixels.
    std::vector<int64_t> starts;
    /// For each of those, the sum of the tiles' weights.
    std::vector<float> totals;
  };

  Shape latent_;
  Shape tile_;
  Cell input_;
  Cell output_;
  Axis down_;
  Axis across_;
};

}  // namespace sfumato::pipeline
