#pragma once

#include <array>
#include <cstdint>

#include "checkpoint/upscaler.h"
#include "graph/graph.h"
#include "pipeline/stage.h"
#include "raster/image.h"

namespace sfumato::pipeline {

/// The longest side that a tile may have, in the network's cells: the first, unless memory is short. At x4 it needs
/// 0.5 GiB in f32, and a smaller one would spend more of its time on its margins.
inline constexpr std::array<int64_t, 3> kUpscalerTileSides{256, 128, 64};

/// What the network takes at a time from a picture of this size: all of it if it can, else the least that still makes
/// as few tiles as `longest_side` would.
Shape upscaler_tile(const checkpoint::UpscalerSpec& spec, int64_t width, int64_t height,
                    int64_t longest_side = kUpscalerTileSides.front());

graph::Graph upscaler_graph(const checkpoint::Upscaler& upscaler, const Shape& tile);

/// What `upscale` holds on the host for a picture of this size.
uint64_t upscaler_host_bytes(const checkpoint::UpscalerSpec& spec, const Shape& tile, int64_t width, int64_t height);

/// Enlarges an RGB picture `spec.scale()` times, with a runner of that graph.
Task upscale(Model& model, Runner& runner, const checkpoint::UpscalerSpec& spec, Shape tile,
             const raster::Image& picture, raster::Image& result, Reporter report);

}  // namespace sfumato::pipeline
