#include "pipeline/upscaling.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/builder.h"
#include "models/esrgan.h"
#include "pipeline/graphs.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::UpscalerSpec;
using raster::kRgb;

constexpr const char* kCells = "cells";
/// Tiles share at least twice this many cells with a neighbour, and each keeps its own half. So every pixel comes from
/// one tile, which saw this far round it.
constexpr int64_t kMargin = 16;

/// A network with cells takes a multiple of four pixels, as spandrel gives it.
int64_t cells_along(const UpscalerSpec& spec, int64_t pixels) {
  return spec.cell == 1 ? pixels : round_up(pixels, std::max<int64_t>(spec.cell, 4)) / spec.cell;
}

int64_t tiles_along(int64_t extent, int64_t side) {
  return extent <= side ? 1 : ceil_div(extent - 2 * kMargin, side - 2 * kMargin);
}

/// Along one axis, in cells: where a tile starts, and the part of the picture that it gives.
struct Span {
  int64_t start = 0;
  int64_t first_kept = 0;
  int64_t end_kept = 0;
};

std::vector<Span> spans_along(int64_t extent, int64_t side) {
  const int64_t count = tiles_along(extent, side);
  std::vector<Span> spans{{0, 0, extent}};
  for (int64_t index = 1; index < count; ++index) {
    const int64_t start = index * (extent - side) / (count - 1);
    const int64_t seam = spans.back().end_kept = (start + spans.back().start + side) / 2;
    spans.push_back({start, seam, extent});
  }
  return spans;
}

/// Past its end, the picture is mirrored.
int64_t mirrored(int64_t at, int64_t extent) { return at < extent ? at : std::max<int64_t>(2 * (extent - 1) - at, 0); }

std::vector<float> cut_cells(const raster::Image& picture, int64_t cell, int64_t left, int64_t top, const Shape& tile) {
  std::vector<float> cells(tile.elements());
  for (int64_t y = 0; y < tile.height * cell; ++y) {
    for (int64_t x = 0; x < tile.width * cell; ++x) {
      const uint8_t* from =
          picture.at(mirrored(left * cell + x, picture.width), mirrored(top * cell + y, picture.height));
      float* to = &cells[(y / cell * tile.width + x / cell) * tile.channels + y % cell * cell + x % cell];
      for (int64_t colour = 0; colour < kRgb; ++colour)
        to[colour * cell * cell] = static_cast<float>(from[colour]) / 255;
    }
  }
  return cells;
}

/// Each cell has become `factor` pixels on a side.
void paste_kept(const raster::Image& tile, const Span& across, const Span& down, int64_t factor,
                raster::Image& result) {
  const int64_t x = across.first_kept * factor;
  const int64_t y = down.first_kept * factor;
  const raster::Rect kept{x - across.start * factor, y - down.start * factor,
                          std::min(across.end_kept * factor, result.width) - x,
                          std::min(down.end_kept * factor, result.height) - y};
  raster::paste(result, raster::crop(tile, kept), x, y);
}

}  // namespace

Shape upscaler_tile(const UpscalerSpec& spec, int64_t width, int64_t height, int64_t longest_side) {
  const auto side = [&](int64_t pixels) {
    const int64_t extent = cells_along(spec, pixels);
    const int64_t count = tiles_along(extent, longest_side);
    return ceil_div(extent + (count - 1) * 2 * kMargin, count);
  };
  return {1, side(height), side(width), kRgb * spec.cell * spec.cell};
}

graph::Graph upscaler_graph(const checkpoint::Upscaler& upscaler, const Shape& tile) {
  graph::Builder builder("upscaler");
  const graph::NodeId cells = builder.input(kCells, tile, Rate::Step);
  builder.output(port::kImage, models::esrgan(builder, upscaler.spec, *upscaler.tensors, cells));
  return std::move(builder).finish();
}

uint64_t upscaler_host_bytes(const UpscalerSpec& spec, const Shape& tile, int64_t width, int64_t height) {
  const uint64_t in_tile = tile.pixels() * spec.enlarged_cell() * spec.enlarged_cell();
  const uint64_t in_result = width * height * spec.scale() * spec.scale();
  return (in_tile * (sizeof(float) + 2) + in_result) * kRgb;
}

Task upscale(Model& model, Runner& runner, const UpscalerSpec& spec, Shape tile, const raster::Image& picture,
             raster::Image& result, Reporter report) {
  const std::vector<Span> columns = spans_along(cells_along(spec, picture.width), tile.width);
  const std::vector<Span> rows = spans_along(cells_along(spec, picture.height), tile.height);
  const int64_t factor = spec.enlarged_cell();
  raster::Image whole = raster::Image::filled(picture.width * spec.scale(), picture.height * spec.scale(), kRgb);
  double done = 0;
  for (const Span& down : rows) {
    for (const Span& across : columns) {
      runner.fill(kCells, cut_cells(picture, spec.cell, across.start, down.start, tile));
      co_await runner.run([&](double share) { report((done + share) / (rows.size() * columns.size())); });
      std::vector<float> values;
      co_await download(model, runner.memory(port::kImage), "the --upscaler", values);
      paste_kept(raster::from_floats(values, tile.width * factor, tile.height * factor, kRgb, raster::Range::ZeroToOne),
                 across, down, factor, whole);
      ++done;
    }
  }
  result = std::move(whole);
}

}  // namespace sfumato::pipeline
