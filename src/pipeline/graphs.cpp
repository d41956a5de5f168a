#include "pipeline/graphs.h"

#include <utility>

#include "graph/builder.h"
#include "models/text_encoder.h"
#include "models/unet.h"
#include "models/vae.h"
#include "pipeline/sampler.h"

namespace sfumato::pipeline {

using graph::NodeId;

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

graph::Graph denoiser_graph(std::string name, const checkpoint::Checkpoint& model, const Shape& latent, int64_t tokens,
                            bool guided) {
  const checkpoint::UNetSpec& spec = model.spec.unet;
  const int64_t images = latent.batch;
  const int64_t prompts = guided ? 2 * images : images;
  graph::Builder builder(std::move(name));
  const auto for_each_prompt = [&](NodeId x) { return guided ? builder.repeat(x, 2) : x; };

  const NodeId noisy = builder.input(port::kLatent, latent, Rate::Step);
  const NodeId scale = builder.input(port::kInputScale, {}, Rate::Step);
  models::UNetInputs inputs{
      .latent = for_each_prompt(builder.multiply(noisy, scale)),
      .time_features = for_each_prompt(builder.input(port::kTime, {images, 1, 1, spec.time_features}, Rate::Step)),
      .context = builder.input(port::kContext, {prompts, 1, tokens, spec.context_width}, Rate::Request),
  };
  if (spec.pooled_width > 0) {
    inputs.pooled = builder.input(port::kPooled, {prompts, 1, 1, spec.pooled_width}, Rate::Request);
    inputs.size_features = builder.input(port::kSize, {prompts, 1, 1, spec.size_features}, Rate::Request);
  }

  NodeId prediction = models::unet(builder, spec, *model.tensors, inputs);
  if (guided) {
    // Ho and Salimans, "Classifier-Free Diffusion Guidance".
    const NodeId guidance = builder.input(port::kGuidance, {}, Rate::Request);
    const NodeId negative = builder.slice_batch(prediction, 0, images);
    const NodeId positive = builder.slice_batch(prediction, images, images);
    prediction = builder.add(negative, builder.multiply(builder.subtract(positive, negative), guidance));
  }
  builder.output(port::kPrediction, prediction);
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

graph::Graph decoder_graph(const checkpoint::Checkpoint& model, const Shape& latent) {
  graph::Builder builder("decoder");
  const NodeId input = builder.input(port::kLatent, latent, Rate::Step);
  builder.output(port::kImage, models::vae_decoder(builder, model.spec.vae, *model.tensors, input));
  return std::move(builder).finish();
}

}  // namespace sfumato::pipeline
