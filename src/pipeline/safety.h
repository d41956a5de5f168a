#pragma once

#include <optional>
#include <span>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "graph/graph.h"
#include "pipeline/progress.h"
#include "pipeline/settings.h"
#include "pipeline/stage.h"
#include "raster/image.h"

// Diffusers' StableDiffusionSafetyChecker. Each of these but the last is for a model that has one.
namespace sfumato::pipeline {

/// A picture's patches to its embedding. It is the same for pictures of every size.
graph::Graph safety_graph(const checkpoint::Checkpoint& model);

/// Looks at a finished image with a runner of that graph. If it objects, it marks the image, makes it black and warns.
Task check_safety(Model& model, Runner& runner, Image& image, std::vector<Message>& messages, Reporter report);

/// The two steps of that. First, the embedding of an RGB picture.
Task embed_picture(Model& model, Runner& runner, const raster::Image& picture, std::vector<float>& embedding,
                   Reporter report);
/// Then, whether that is too near any of the checker's concepts.
bool is_flagged(std::span<const float> embedding, const TensorSource& tensors);

/// A warning, if the model should have had a checker.
std::optional<Message> missing_checker_warning(const checkpoint::ModelSpec& spec);

}  // namespace sfumato::pipeline
