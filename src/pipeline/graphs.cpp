#include "pipeline/graphs.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "graph/builder.h"
#include "models/controlnet.h"
#include "models/text_encoder.h"
#include "models/unet.h"
#include "models/vae.h"
#include "pipeline/sampler.h"
#include "pipeline/tiles.h"

namespace sfumato::pipeline {
namespace {

using graph::NodeId;

constexpr std::string_view kResidual = "residual_";

int64_t copies_in(const DenoiserForm& form) { return form.guided ? 2 : 1; }

Shape picture_of(const checkpoint::VaeSpec& vae, const Shape& latent) {
  return Cell{vae.factor(), kColours}.covering(latent);
}

NodeId interpolate(graph::Builder& builder, NodeId from, NodeId to, NodeId share) {
  return builder.add(from, builder.multiply(builder.subtract(to, from), share));
}

/// Those that a UNet and its ControlNets both take.
models::UNetInputs shared_inputs(graph::Builder& builder, const checkpoint::UNetSpec& spec, const Shape& latent,
                                 const DenoiserForm& form) {
  const int64_t prompts = copies_in(form) * latent.batch;
  const auto for_each_prompt = [&](NodeId x) { return builder.repeat(x, copies_in(form)); };

  const NodeId noisy = builder.input(port::kLatent, latent, Rate::Step);
  const NodeId scale = builder.input(port::kInputScale, {}, Rate::Step);
  models::UNetInputs inputs{
      .latent = for_each_prompt(builder.multiply(noisy, scale)),
      .time_features =
          for_each_prompt(builder.input(port::kTime, {latent.batch, 1, 1, spec.time_features}, Rate::Step)),
      .context = builder.input(port::kContext, {prompts, 1, form.tokens, spec.context_width}, Rate::Request),
  };
  if (spec.pooled_width > 0) {
    inputs.pooled = builder.input(port::kPooled, {prompts, 1, 1, spec.pooled_width}, Rate::Request);
    inputs.size_features = builder.input(port::kSize, {prompts, 1, 1, spec.size_features}, Rate::Request);
  }
  if (spec.guidance_features > 0) {
    inputs.guidance_features =
        builder.input(port::kGuidanceFeatures, {prompts, 1, 1, spec.guidance_features}, Rate::Request);
  }
  return inputs;
}

std::vector<NodeId> summed_residuals(graph::Builder& builder, const checkpoint::UNetSpec& spec, const Shape& latent,
                                     int64_t controls) {
  const NodeId strengths = builder.input(port::kStrengths, {.channels = controls}, Rate::Step);
  std::vector<NodeId> sums;
  for (const Shape& shape : models::residual_shapes(spec, latent)) {
    const auto term = [&](int64_t control) {
      const NodeId residual = builder.input(port::residual(control, sums.size()), shape, Rate::Step);
      return builder.multiply(residual, builder.slice(strengths, control, 1));
    };
    NodeId sum = term(0);
    for (int64_t control = 1; control < controls; ++control) sum = builder.add(sum, term(control));
    sums.push_back(sum);
  }
  return sums;
}

}  // namespace

std::string port::residual(int64_t control, size_t index) { return fmt::format("{}{}_{}", kResidual, control, index); }
bool port::is_residual(std::string_view name) { return name.starts_with(kResidual); }
std::string port::tokens(size_t encoder) { return "tokens_" + std::to_string(encoder); }
std::string port::kept_tokens(size_t encoder) { return "kept_tokens_" + std::to_string(encoder); }
std::string port::replacements(size_t encoder) { return "replacements_" + std::to_string(encoder); }
std::string port::source(size_t register_index) { return "register_" + std::to_string(register_index); }

graph::Graph text_graph(const checkpoint::Checkpoint& model, int64_t clip_skip) {
  graph::Builder builder("text");
  models::TextInputs inputs{.clip_skip = clip_skip};
  for (const checkpoint::TextEncoderSpec& encoder : model.spec.text_encoders) {
    const Shape ids{.width = encoder.tokens};
    const size_t index = inputs.tokens.size();
    inputs.tokens.push_back(builder.input(port::tokens(index), ids, Rate::Step, DType::I32));
    // Every prompt takes these, so that an embedding needs no kernel of its own.
    inputs.replacements.push_back(
        {builder.input(port::kept_tokens(index), ids, Rate::Step),
         builder.input(port::replacements(index), ids.with_channels(encoder.width), Rate::Step)});
  }
  if (model.spec.unet.pooled_width > 0) {
    inputs.end_position = builder.input(port::kEndPosition, {}, Rate::Step, DType::I32);
  }

  const models::TextOutputs outputs = models::text_encoders(builder, model.spec.text_encoders, *model.tensors, inputs);
  builder.output(port::kContext, outputs.context);
  if (outputs.pooled) builder.output(port::kPooled, *outputs.pooled);
  return std::move(builder).finish();
}

graph::Graph denoiser_graph(std::string name, const checkpoint::Checkpoint& model, const Shape& latent,
                            const DenoiserForm& form) {
  const checkpoint::UNetSpec& spec = model.spec.unet;
  const int64_t images = latent.batch;
  graph::Builder builder(std::move(name));
  models::UNetInputs inputs = shared_inputs(builder, spec, latent, form);
  if (spec.inpaints()) {
    const NodeId masked =
        builder.input(port::kMaskAndPicture, latent.with_channels(1 + latent.channels), Rate::Request);
    inputs.mask_and_picture = builder.repeat(masked, copies_in(form));
  }
  if (form.controls > 0)
    inputs.residuals = summed_residuals(builder, spec, builder.shape(inputs.latent), form.controls);

  NodeId prediction = models::unet(builder, spec, *model.tensors, inputs);
  if (form.guided) {
    // Ho and Salimans, "Classifier-Free Diffusion Guidance".
    const NodeId guidance = builder.input(port::kGuidance, {}, Rate::Request);
    const NodeId negative = builder.slice_batch(prediction, 0, images);
    const NodeId positive = builder.slice_batch(prediction, images, images);
    prediction = interpolate(builder, negative, positive, guidance);
    if (form.tells_positive) builder.output(port::kPositive, positive);
  }
  builder.output(port::kPrediction, prediction);
  return std::move(builder).finish();
}

graph::Graph denoiser_graph(std::string name, const checkpoint::Checkpoint& model, const Shape& latent, int64_t tokens,
                            bool guided) {
  return denoiser_graph(std::move(name), model, latent, {.tokens = tokens, .guided = guided});
}

graph::Graph control_graph(int64_t index, const checkpoint::ControlNet& control, const checkpoint::ModelSpec& model,
                           const Shape& latent, const DenoiserForm& form) {
  graph::Builder builder(index == 0 ? "controlnet" : "controlnet-" + std::to_string(index + 1));
  const models::UNetInputs inputs = shared_inputs(builder, model.unet, latent, form);
  // It outlasts even prompts that take turns within a step, so its embedding is computed just once.
  const NodeId hint = builder.input(port::kHint, picture_of(model.vae, latent.with_batch(1)), Rate::Model);
  const std::vector<NodeId> residuals = models::controlnet(builder, control.spec, *control.tensors, inputs, hint);
  for (size_t at = 0; at < residuals.size(); ++at) builder.output(port::residual(index, at), residuals[at]);
  return std::move(builder).finish();
}

graph::Graph probe_graph(const checkpoint::Checkpoint& model) {
  using checkpoint::Probe;
  const Shape latent{1, Probe::kLatentSide, Probe::kLatentSide, model.spec.unet.in_channels};
  return denoiser_graph("probe", model, latent, Probe::kTokens, false);
}

graph::Graph mix_graph(const Shape& latent) {
  graph::Builder builder("sampler");
  const NodeId weights = builder.input(port::kWeights, {.channels = kRegisterCount}, Rate::Step);
  const auto term = [&](int64_t index) {
    const NodeId source = builder.input(port::source(index), latent, Rate::Step);
    return builder.multiply(source, builder.slice(weights, index, 1));
  };
  NodeId sum = term(0);
  for (int64_t index = 1; index < kRegisterCount; ++index) sum = builder.add(sum, term(index));
  builder.output(port::kMix, sum);
  return std::move(builder).finish();
}

graph::Graph rescale_graph(const Shape& latent) {
  // Only so that a prediction of all one value divides by no zero.
  constexpr float kEpsilon = 1e-12F;
  graph::Builder builder("rescale");
  const NodeId ones = builder.input(port::kOnes, {.channels = latent.channels}, Rate::Request);
  const auto inverse_deviation = [&](NodeId x) {
    return builder.slice(builder.group_affine(x, ones, ones, 1, kEpsilon), 0, latent.channels);
  };
  const NodeId share = builder.input(port::kWeights, {}, Rate::Request);
  const NodeId guided = builder.input(port::kPrediction, latent, Rate::Step);
  const NodeId of_guided = inverse_deviation(guided);
  const NodeId of_positive = inverse_deviation(builder.input(port::kPositive, latent, Rate::Step));
  const NodeId rescaled = builder.multiply(guided, builder.divide(of_guided, of_positive));
  builder.output(port::kMix, interpolate(builder, guided, rescaled, share));
  return std::move(builder).finish();
}

graph::Graph keep_graph(const Shape& latent) {
  graph::Builder builder("mask");
  const NodeId weights = builder.input(port::kWeights, {.channels = 2}, Rate::Step);
  const auto term = [&](const char* name, int64_t index) {
    const NodeId source = builder.input(name, latent, Rate::Request);
    return builder.multiply(source, builder.slice(weights, index, 1));
  };
  const NodeId picture = term(port::kPicture, 0);
  const NodeId kept = builder.add(picture, term(port::kNoise, 1));
  const NodeId drawn = builder.input(port::kLatent, latent, Rate::Step);
  const NodeId mask = builder.input(port::kMask, latent.with_channels(1), Rate::Request);
  builder.output(port::kMix, interpolate(builder, kept, drawn, mask));
  return std::move(builder).finish();
}

graph::Graph encoder_graph(const checkpoint::Checkpoint& model, const Shape& latent) {
  graph::Builder builder("encoder");
  const NodeId image = builder.input(port::kImage, picture_of(model.spec.vae, latent), Rate::Step);
  builder.output(port::kMoments, models::vae_encoder(builder, model.spec.vae, *model.tensors, image));
  return std::move(builder).finish();
}

graph::Graph decoder_graph(const checkpoint::VaeSpec& vae, const TensorSource& tensors, const Shape& latent) {
  graph::Builder builder(vae.is_tiny ? "tiny-decoder" : "decoder");
  const NodeId input = builder.input(port::kLatent, latent, Rate::Step);
  builder.output(port::kImage, models::vae_decoder(builder, vae, tensors, input));
  return std::move(builder).finish();
}

graph::Graph decoder_graph(const checkpoint::Checkpoint& model, const Shape& latent) {
  return decoder_graph(model.spec.vae, *model.tensors, latent);
}

}  // namespace sfumato::pipeline
