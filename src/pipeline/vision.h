#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/tensor_source.h"
#include "checkpoint/model_spec.h"
#include "graph/graph.h"
#include "pipeline/stage.h"
#include "raster/image.h"

// Running CLIP's vision transformer, for the safety checker and the CLIP score.
namespace sfumato::pipeline {

inline constexpr const char* kEmbeddingPort = "embedding";

/// A picture's patches to its embedding. It is the same for pictures of every size. It is named as its tensors start.
graph::Graph vision_graph(const std::string& name, const checkpoint::ImageEncoderSpec& spec,
                          const TensorSource& tensors);

/// All that it sees of an RGB picture, as transformers' CLIPImageProcessor cuts it: the middle square, scaled.
raster::Image middle_of(const raster::Image& picture, const checkpoint::ImageEncoderSpec& spec);
/// Gives a runner of that graph such a square.
void fill_patches(Runner& runner, const raster::Image& square, const checkpoint::ImageEncoderSpec& spec);
/// The most that those two hold for a picture of this size.
uint64_t vision_host_bytes(const checkpoint::ImageEncoderSpec& spec, int64_t width, int64_t height);

double cosine(std::span<const float> a, std::span<const float> b);

}  // namespace sfumato::pipeline
