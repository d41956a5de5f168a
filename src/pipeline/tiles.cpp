#include "pipeline/tiles.h"

#include <algorithm>

namespace sfumato::pipeline {
namespace {

/// A tile counts for less towards its edges, where it saw least of its surroundings.
float weight(int64_t at, int64_t pixels) { return static_cast<float>(std::min(at, pixels - 1 - at)) + 0.5F; }

}  // namespace

Tiles::Axis::Axis(int64_t extent, int64_t side, int64_t factor)
    : pixels_in_tile(side * factor), totals(extent * factor) {
  const int64_t steps = ceil_div(extent - side, side - side / 4);
  for (int64_t index = 0; index <= steps; ++index) {
    const int64_t start = starts.emplace_back(index * (extent - side) / std::max<int64_t>(steps, 1) * factor);
    for (int64_t at = 0; at < pixels_in_tile; ++at) totals[start + at] += weight(at, pixels_in_tile);
  }
}

float Tiles::Axis::share(int64_t index, int64_t at) const {
  return weight(at, pixels_in_tile) / totals[starts[index] + at];
}

Tiles::Tiles(const Shape& latent, const Shape& tile, Cell input, Cell output)
    : latent_(latent),
      tile_(tile),
      input_(input),
      output_(output),
      down_(latent.height, tile.height, output.factor),
      across_(latent.width, tile.width, output.factor) {}

std::vector<float> Tiles::cut(std::span<const float> input, int64_t index) const {
  const int64_t top = down_.starts[index / std::ssize(across_.starts)] / output_.factor * input_.factor;
  const int64_t left = across_.starts[index % std::ssize(across_.starts)] / output_.factor * input_.factor;
  const Shape whole = input_.covering(latent_);
  const Shape part = input_.covering(tile_);
  std::vector<float> tile;
  for (int64_t y = top; y < top + part.height; ++y) {
    const auto row = input.subspan((y * whole.width + left) * whole.channels, part.width * whole.channels);
    tile.insert(tile.end(), row.begin(), row.end());
  }
  return tile;
}

void Tiles::blend(std::vector<float> result, int64_t index, std::vector<float>& whole) const {
  if (count() == 1) return whole.swap(result);
  const Shape shape = output_.covering(latent_);
  whole.resize(shape.elements());
  const int64_t row = index / std::ssize(across_.starts);
  const int64_t column = index % std::ssize(across_.starts);
  const float* from = result.data();
  for (int64_t y = 0; y < down_.pixels_in_tile; ++y) {
    float* to = &whole[((down_.starts[row] + y) * shape.width + across_.starts[column]) * shape.channels];
    for (int64_t x = 0; x < across_.pixels_in_tile; ++x) {
      const float share = down_.share(row, y) * across_.share(column, x);
      for (int64_t channel = 0; channel < shape.channels; ++channel) *to++ += share * *from++;
    }
  }
}

}  // namespace sfumato::pipeline
