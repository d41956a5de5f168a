#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.h"

namespace sfumato::pipeline {

inline constexpr int64_t kColours = 3;

/// Covers one latent with equal tiles that overlap by at least a quarter, and fades their pictures into each other.
class Tiles {
 public:
  /// A pixel of the latent decodes to `factor` by `factor`.
  Tiles(const Shape& latent, const Shape& tile, int64_t factor);

  int64_t count() const { return std::ssize(down_.starts) * std::ssize(across_.starts); }
  std::vector<float> cut(std::span<const float> latent, int64_t index) const;
  /// Adds a decoded tile's share to the picture, which starts empty.
  void blend(std::vector<float> decoded, int64_t index, std::vector<float>& picture) const;

 private:
  struct Axis {
    Axis(int64_t extent, int64_t side, int64_t factor);
    /// That tile number `index` has in its own pixel `at`. The tiles' shares of a pixel add up to 1.
    float share(int64_t index, int64_t at) const;

    int64_t pixels_in_tile;
    /// In the picture's pixels.
    std::vector<int64_t> starts;
    /// For each of those, the sum of the tiles' weights.
    std::vector<float> totals;
  };

  Shape latent_;
  Shape tile_;
  int64_t factor_;
  Axis down_;
  Axis across_;
};

}  // namespace sfumato::pipeline
