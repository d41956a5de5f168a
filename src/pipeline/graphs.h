#pragma once

#include <cstdint>
#include <string>

#include "checkpoint/checkpoint.h"
#include "graph/graph.h"

namespace sfumato::pipeline {

/// The names of the graphs' inputs and outputs.
namespace port {
inline constexpr const char* kEndPosition = "end_position";
inline constexpr const char* kContext = "context";
inline constexpr const char* kPooled = "pooled";
inline constexpr const char* kSize = "size";
inline constexpr const char* kLatent = "latent";
inline constexpr const char* kInputScale = "input_scale";
inline constexpr const char* kTime = "time";
inline constexpr const char* kGuidance = "guidance";
inline constexpr const char* kPrediction = "prediction";
inline constexpr const char* kWeights = "weights";
inline constexpr const char* kMix = "mix";
inline constexpr const char* kImage = "image";
std::string tokens(size_t encoder);
std::string kept_tokens(size_t encoder);
std::string replacements(size_t encoder);
std::string source(size_t register_index);
}  // namespace port

/// One prompt's tokens to its context and, if the denoiser takes one, its pooled vector.
graph::Graph text_graph(const checkpoint::Checkpoint& model, int64_t clip_skip);

/// One step's prediction for a batch of latents. When guided, the context, pooled and size inputs hold two batches:
/// the negative prompt's, then the prompt's.
graph::Graph denoiser_graph(std::string name, const checkpoint::Checkpoint& model, const Shape& latent, int64_t tokens,
                            bool guided);

/// The denoiser as the `checkpoint::Probe` runs it.
graph::Graph probe_graph(const checkpoint::Checkpoint& model);

/// A weighted sum of the sampler's registers.
graph::Graph mix_graph(const Shape& latent);

graph::Graph decoder_graph(const checkpoint::Checkpoint& model, const Shape& latent);

}  // namespace sfumato::pipeline
