#include "onnx/networks.h"

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "graph/builder.h"
#include "models/features.h"
#include "models/text_encoder.h"
#include "models/unet.h"
#include "models/vae.h"
#include "onnx/translator.h"
#include "raster/image.h"
#include "text/vocabulary.h"

namespace sfumato::onnx {
namespace {

using graph::NodeId;

constexpr int64_t kVaeLatentSide = 3;

/// From [batch, count] to the features of each number, side by side.
Value sinusoids(Builder& b, const Value& numbers, int64_t features) {
  const std::vector<float> frequencies = models::sinusoid_frequencies(features);
  const Value angles =
      b.op("Mul", {b.reshape(numbers, {0, 0, 1}), b.floats(DType::F32, {std::ssize(frequencies)}, frequencies)});
  return b.concat({b.op("Cos", {angles}), b.op("Sin", {angles})}, 2);
}

/// I64 [batch, 1]. ArgMax gives the first of equals.
Value end_position(Builder& b, const Value& ids) {
  const Value is_end = b.op("Equal", {b.cast(ids, DType::I32, DType::I64), b.integer(text::kEndToken)});
  return b.op("ArgMax", {b.cast(is_end, DType::Bool, DType::F32)}, {{"axis", 1}});
}

/// optimum works out an output's size from such names, as Python expressions.
std::vector<Axis> image_axes(int64_t channels, const std::string& scaling = {}) {
  return {"batch_size", channels, "height" + scaling, "width" + scaling};
}

}  // namespace

Model text_encoder_model(const checkpoint::Checkpoint& model, const checkpoint::TextEncoderSpec& spec,
                         const Dialect& dialect) {
  graph::Builder source(spec.name);
  const NodeId tokens = source.input("tokens", {.batch = kExampleBatch, .width = spec.tokens}, Rate::Step, DType::I32);
  const NodeId end = source.input("end", {.batch = kExampleBatch}, Rate::Step, DType::I32);
  const models::TextStates states = models::text_states(source, spec, *model.tensors, tokens, end);

  // Pipelines take the first output by its position.
  const std::vector<Axis> sequence{"batch_size", "sequence_length", spec.width};
  std::vector<std::pair<Port, NodeId>> outputs;
  if (states.pooled)
    outputs.push_back({{"text_embeds", DType::F32, {"batch_size", spec.pooled_width}}, *states.pooled});
  outputs.push_back({{"last_hidden_state", DType::F32, sequence}, states.normalized});
  if (!states.pooled) outputs.push_back({{"pooler_output", DType::F32, {"batch_size", spec.width}}, states.end});
  for (size_t layer = 0; !spec.normalizes_context && layer < states.hidden.size(); ++layer) {
    outputs.push_back({{fmt::format("hidden_states.{}", layer), DType::F32, sequence}, states.hidden[layer]});
  }
  for (const auto& [port, node] : outputs) source.output(port.name, node);

  Builder b(spec.name);
  Translator translator(std::move(source).finish(), dialect, b);
  const Value ids = b.input({"input_ids", DType::I32, {"batch_size", "sequence_length"}});
  translator.give_ids(tokens, ids);
  translator.give_token_count(b.extents(ids, 1));
  translator.give_ids(end, end_position(b, ids));
  translator.translate();
  for (const auto& [port, node] : outputs) {
    b.output(port, port.axes.size() == sequence.size() ? translator.tokens(node) : translator.vectors(node));
  }
  return std::move(b).finish();
}

Model unet_model(const checkpoint::Checkpoint& model, const Dialect& dialect) {
  const checkpoint::UNetSpec& spec = model.spec.unet;
  graph::Builder source("unet");
  const auto input = [&](const char* name, int64_t height, int64_t width, int64_t channels) {
    return source.input(name, {kExampleBatch, height, width, channels}, Rate::Step);
  };
  // Odd at every level, so that no upsampling passes for a doubling.
  const int64_t side = (int64_t{1} << spec.down.size()) + 1;
  const NodeId sample = input("sample", side, side, spec.in_channels);
  models::UNetInputs inputs{.latent = sample,
                            .time_features = input("time", 1, 1, spec.time_features),
                            .context = input("context", 1, 2, spec.context_width)};
  if (spec.inpaints()) {
    inputs.latent = source.slice(sample, 0, spec.out_channels);
    inputs.mask_and_picture = source.slice(sample, spec.out_channels, spec.in_channels - spec.out_channels);
  }
  if (spec.pooled_width > 0) {
    inputs.pooled = input("pooled", 1, 1, spec.pooled_width);
    inputs.size_features = input("size", 1, 1, spec.size_features);
  }
  if (spec.guidance_features > 0) inputs.guidance_features = input("guidance", 1, 1, spec.guidance_features);
  const NodeId prediction = models::unet(source, spec, *model.tensors, inputs);
  source.output("prediction", prediction);

  Builder b("unet");
  Translator translator(std::move(source).finish(), dialect, b);
  // Olive's names, by which DirectML's users fix the extents when they open a session.
  const std::string batch = "unet_sample_batch";
  const auto latent_axes = [&](int64_t channels) {
    return std::vector<Axis>{batch, channels, "unet_sample_height", "unet_sample_width"};
  };
  const auto rows_of = [&](const char* name, int64_t width) { return b.input({name, DType::F32, {batch, width}}); };
  const Value latent = b.input({"sample", DType::F32, latent_axes(spec.in_channels)});
  translator.give_image(sample, latent);
  // By its reshaping, a list of one timestep serves as well as a scalar.
  const Value timesteps = b.op("Expand", {b.reshape(b.input({"timestep", DType::F32, {}}), {-1, 1}),
                                          b.concat({b.extents(latent, 0), b.integers({1})})});
  translator.give_tokens(inputs.time_features, sinusoids(b, timesteps, spec.time_features));
  translator.give_tokens(
      inputs.context,
      b.input({"encoder_hidden_states", DType::F32, {batch, "unet_hidden_sequence", spec.context_width}}));
  if (inputs.pooled) {
    translator.give_vectors(*inputs.pooled, rows_of("text_embeds", spec.pooled_width));
    const Value numbers = rows_of("time_ids", spec.size_numbers());
    translator.give_vectors(*inputs.size_features, sinusoids(b, numbers, spec.size_features / spec.size_numbers()));
  }
  if (inputs.guidance_features) {
    translator.give_vectors(*inputs.guidance_features, rows_of("timestep_cond", spec.guidance_features));
  }
  translator.translate();
  b.output({"out_sample", DType::F32, latent_axes(spec.out_channels)}, translator.image(prediction));
  return std::move(b).finish();
}

Model vae_encoder_model(const checkpoint::Checkpoint& model, const Dialect& dialect) {
  const checkpoint::VaeSpec& spec = model.spec.vae;
  graph::Builder source("vae_encoder");
  const int64_t side = kVaeLatentSide * spec.factor();
  const NodeId image = source.input("image", {kExampleBatch, side, side, raster::kRgb}, Rate::Step);
  const NodeId moments = models::vae_encoder(source, spec, *model.tensors, image);
  source.output("moments", moments);

  Builder b("vae_encoder");
  Translator translator(std::move(source).finish(), dialect, b);
  translator.give_image(image, b.input({"sample", DType::F32, image_axes(raster::kRgb)}));
  translator.translate();
  const Value parameters = translator.image(moments);
  const std::string scaling = fmt::format(" // {}", spec.factor());
  // diffusers' pipeline takes the first output for a latent, and is given the mean. optimum's samples from the second.
  b.output({"latent_sample", DType::F32, image_axes(spec.latent_channels, scaling)},
           b.slice(parameters, 1, 0, spec.latent_channels));
  b.output({"latent_parameters", DType::F32, image_axes(2 * spec.latent_channels, scaling)}, parameters);
  return std::move(b).finish();
}

Model vae_decoder_model(const checkpoint::Checkpoint& model, const Dialect& dialect) {
  const checkpoint::VaeSpec& spec = model.spec.vae;
  graph::Builder source("vae_decoder");
  const NodeId latent =
      source.input("latent", {kExampleBatch, kVaeLatentSide, kVaeLatentSide, spec.latent_channels}, Rate::Step);
  const NodeId image = models::vae_decoder(source, spec, *model.tensors, latent);
  source.output("image", image);

  Builder b("vae_decoder");
  Translator translator(std::move(source).finish(), dialect, b);
  translator.give_image(latent, b.input({"latent_sample", DType::F32, image_axes(spec.latent_channels)}));
  translator.translate();
  b.output({"sample", DType::F32, image_axes(raster::kRgb, fmt::format(" * {}", spec.factor()))},
           translator.image(image));
  return std::move(b).finish();
}

}  // namespace sfumato::onnx
