#pragma once

#include <cstdint>
#include <string>
#include <string_view>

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
inline constexpr const char* kMoments = "moments";
inline constexpr const char* kGuidanceFeatures = "guidance_features";
inline constexpr const char* kMaskAndPicture = "mask_and_picture";
inline constexpr const char* kPositive = "positive";
inline constexpr const char* kHint = "hint";
inline constexpr const char* kStrengths = "strengths";
inline constexpr const char* kOnes = "ones";
inline constexpr const char* kMask = "mask";
inline constexpr const char* kPicture = "picture";
inline constexpr const char* kNoise = "noise";
std::string residual(int64_t control, size_t index);
bool is_residual(std::string_view name);
std::string tokens(size_t encoder);
std::string kept_tokens(size_t encoder);
std::string replacements(size_t encoder);
std::string source(size_t register_index);
}  // namespace port

/// One prompt's tokens to its context and, if the denoiser takes one, its pooled vector.
graph::Graph text_graph(const checkpoint::Checkpoint& model, int64_t clip_skip);

struct DenoiserForm {
  int64_t tokens = 0;
  /// The context, pooled and size inputs then hold two batches: the negative prompt's, then the prompt's.
  bool guided = false;
  /// Whether the prompt's own prediction is an output too.
  bool tells_positive = false;
  /// How many ControlNets' residuals it adds up, each times its strength.
  int64_t controls = 0;
};

/// One step's prediction for a batch of latents.
graph::Graph denoiser_graph(std::string name, const checkpoint::Checkpoint& model, const Shape& latent,
                            const DenoiserForm& form);
graph::Graph denoiser_graph(std::string name, const checkpoint::Checkpoint& model, const Shape& latent, int64_t tokens,
                            bool guided);

/// The residuals of that denoiser's ControlNet number `index`. Every port but the hint is one of the denoiser's.
graph::Graph control_graph(int64_t index, const checkpoint::ControlNet& control, const checkpoint::ModelSpec& model,
                           const Shape& latent, const DenoiserForm& form);

/// The denoiser as the `checkpoint::Probe` runs it.
graph::Graph probe_graph(const checkpoint::Checkpoint& model);

/// A weighted sum of the sampler's registers.
graph::Graph mix_graph(const Shape& latent);

/// Moves a guided prediction, by the share in `kWeights`, towards a multiple of itself that deviates as much as the
/// prompt's own does: section 3.4 of Lin et al., "Common Diffusion Noise Schedules and Sample Steps are Flawed".
graph::Graph rescale_graph(const Shape& latent);

/// The latent where the mask is 1, and elsewhere a picture and noise, blended by the two `kWeights`.
graph::Graph keep_graph(const Shape& latent);

/// From the image of such a latent to its moments.
graph::Graph encoder_graph(const checkpoint::Checkpoint& model, const Shape& latent);
graph::Graph decoder_graph(const checkpoint::VaeSpec& vae, const TensorSource& tensors, const Shape& latent);
graph::Graph decoder_graph(const checkpoint::Checkpoint& model, const Shape& latent);

}  // namespace sfumato::pipeline
