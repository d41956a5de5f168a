// The references come from tests/oracle/small_models.py and variants.py.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/tensor_views.h"
#include "graph/interpreter.h"
#include "models/controlnet.h"
#include "models/features.h"
#include "models/text_encoder.h"
#include "models/unet.h"
#include "models/vae.h"
#include "os/file.h"
#include "support/references.h"
#include "support/seeded_files.h"

namespace sfumato::models {
namespace {

using checkpoint::Checkpoint;
using graph::NodeId;
using Floats = std::vector<float>;

// Outputs have a size of about one, and PyTorch's own rounding is a few millionths.
constexpr float kTolerance = 5e-5F;

Checkpoint open_file(seeded::TensorFile file) {
  test::SeededFiles files;
  files.add("model", std::move(file));
  return checkpoint::open(files, "model");
}

checkpoint::ControlNet open_controlnet_for(const Checkpoint& model, const std::string& name) {
  test::SeededFiles files;
  files.add(name, seeded::single_file(name));
  return checkpoint::open_controlnet(files, name, model.spec);
}

float distance(const Floats& a, const Floats& b) {
  if (a.size() != b.size()) return INFINITY;
  float largest = 0;
  for (size_t i = 0; i < a.size(); ++i)
    largest = std::isnan(a[i]) ? INFINITY : std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

Floats repeated(const Floats& values, int64_t times) {
  Floats all;
  for (int64_t i = 0; i < times; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

/// A graph with its inputs' values.
struct Trial {
  graph::Builder builder{"test"};
  graph::Tensors inputs;

  NodeId input(const std::string& name, Shape shape, Floats values, DType dtype = DType::F32) {
    inputs[name] = std::move(values);
    return builder.input(name, shape, Rate::Request, dtype);
  }
  graph::Tensors finish(const Checkpoint& model) {
    return graph::interpret(std::move(builder).finish(), *model.tensors, inputs);
  }
};

UNetInputs unet_inputs(Trial& trial, const checkpoint::UNetSpec& spec, Shape latent_shape, const Floats& latent,
                       float timestep, int64_t tokens, const Floats& context, const Floats& pooled) {
  const int64_t n = latent_shape.batch;
  UNetInputs inputs{trial.input("latent", latent_shape, latent),
                    trial.input("time", {n, 1, 1, spec.time_features}, repeated(time_features(spec, timestep), n)),
                    trial.input("context", {n, 1, tokens, spec.context_width}, context)};
  if (spec.pooled_width > 0) {
    const Floats size = size_features(spec, 8 * latent_shape.height, 8 * latent_shape.width, kNegativeAestheticScore);
    inputs.pooled = trial.input("pooled", {n, 1, 1, spec.pooled_width}, pooled);
    inputs.size_features = trial.input("size", {n, 1, 1, spec.size_features}, repeated(size, n));
  }
  if (spec.guidance_features > 0) {
    inputs.guidance_features =
        trial.input("guidance", {n, 1, 1, spec.guidance_features}, repeated(guidance_features(spec, 2.5), n));
  }
  return inputs;
}

NodeId add_unet(Trial& trial, const Checkpoint& model, Shape latent_shape, const Floats& latent, float timestep,
                int64_t tokens, const Floats& context, const Floats& pooled = {}) {
  const checkpoint::UNetSpec& spec = model.spec.unet;
  return unet(trial.builder, spec, *model.tensors,
              unet_inputs(trial, spec, latent_shape, latent, timestep, tokens, context, pooled));
}

class Oracle : public testing::TestWithParam<std::string> {
 protected:
  Oracle() : model_(open_file(seeded::single_file(GetParam()))) {
    const std::string path = SFUMATO_TEST_DIR "/oracle/models/" + GetParam() + ".safetensors";
    for (auto& [name, tensor] : formats::read_safetensors(os::open_file(path)).tensors) references_.add(name, {tensor});
  }

  Floats reference(const std::string& name) const { return references_.read_floats(name); }
  Shape shape_of(const std::string& name) const {
    const Dims& dims = references_.info(name).dims;
    return {dims[0], dims[1], dims[2], dims[3]};
  }

  void check_text(const Checkpoint& model, int64_t clip_skip, const std::string& expected) const {
    Trial trial;
    TextInputs inputs{.clip_skip = clip_skip};
    for (size_t index = 0; index < model.spec.text_encoders.size(); ++index) {
      const std::string name = "text.tokens." + std::to_string(index);
      inputs.tokens.push_back(trial.input(name, {2, 1, 77, 1}, reference(name), DType::I32));
    }
    inputs.end_position = trial.input("end", {2, 1, 1, 1}, {5, 8}, DType::I32);
    const TextOutputs outputs = text_encoders(trial.builder, model.spec.text_encoders, *model.tensors, inputs);
    const Floats kept = reference("text.kept");
    const NodeId positions = trial.input("kept", {2, 1, std::ssize(kept), 1}, repeated(kept, 2), DType::I32);
    trial.builder.output("context", trial.builder.gather(outputs.context, positions));
    if (outputs.pooled) trial.builder.output("pooled", *outputs.pooled);

    graph::Tensors results = trial.finish(model);
    EXPECT_LT(distance(results["context"], reference(expected)), kTolerance);
    if (references_.find("text.pooled")) EXPECT_LT(distance(results["pooled"], reference("text.pooled")), kTolerance);
  }

  Checkpoint model_;
  checkpoint::TensorViews references_;
};

TEST_P(Oracle, TextEncoders) { check_text(model_, 1, "text.context"); }

// An SD 2 folder has one layer fewer than its single file, and must count from the same one.
TEST_P(Oracle, TextEncodersOfAFolderWithALayerSkipped) {
  test::SeededFiles files;
  files.add_folder("folder", GetParam());
  const Checkpoint folder = checkpoint::open(files, "folder");
  check_text(folder, folder.spec.family == "sd1" ? 2 : 3, "text.context_one_layer_earlier");
}

TEST_P(Oracle, UNetOnALatentOfOddSize) {
  Trial trial;
  const Floats pooled = references_.find("unet.pooled") ? reference("unet.pooled") : Floats();
  trial.builder.output("out", add_unet(trial, model_, shape_of("unet.latent"), reference("unet.latent"),
                                       reference("unet.timestep")[0], 3, reference("unet.context"), pooled));
  EXPECT_LT(distance(trial.finish(model_)["out"], reference("unet.output")), kTolerance);
}

TEST_P(Oracle, VaeDecoder) {
  Trial trial;
  const NodeId latent = trial.input("latent", shape_of("vae.latent"), reference("vae.latent"));
  trial.builder.output("out", vae_decoder(trial.builder, model_.spec.vae, *model_.tensors, latent));
  EXPECT_LT(distance(trial.finish(model_)["out"], reference("vae.output")), kTolerance);
}

INSTANTIATE_TEST_SUITE_P(Small, Oracle, testing::Values("small-sd1", "small-sd2", "small-sdxl", "small-odd"),
                         [](const auto& info) { return info.param.substr(info.param.find('-') + 1); });

UNetInputs inputs_from(const test::References& references, Trial& trial, const checkpoint::UNetSpec& spec) {
  UNetInputs inputs = unet_inputs(trial, spec, references.shape("unet.latent"), references.floats("unet.latent"),
                                  references.floats("unet.timestep")[0], 3, references.floats("unet.context"),
                                  spec.pooled_width > 0 ? references.floats("unet.pooled") : Floats());
  if (spec.inpaints()) {
    const std::string name = "unet.mask_and_picture";
    inputs.mask_and_picture = trial.input(name, references.shape(name), references.floats(name));
  }
  return inputs;
}

TEST(Variants, UNetsMatchDiffusers) {
  for (const std::string name :
       {"small-sd1-inpaint", "small-sd1-lcm", "small-sd1-tiny", "small-sdxl-refiner", "small-sdxl-ssd"}) {
    const test::References references("models/" + name);
    const Checkpoint model = open_file(seeded::single_file(name));
    Trial trial;
    const UNetInputs inputs = inputs_from(references, trial, model.spec.unet);
    trial.builder.output("out", unet(trial.builder, model.spec.unet, *model.tensors, inputs));
    EXPECT_LT(distance(trial.finish(model)["out"], references.floats("unet.output")), kTolerance) << name;
  }
}

TEST(Variants, VaeEncodersMatchDiffusers) {
  for (const std::string name : {"small-sd1", "small-odd"}) {
    const test::References references("models/" + name + "-encoder");
    const Checkpoint model = open_file(seeded::single_file(name));
    Trial trial;
    const NodeId image = trial.input("image", references.shape("image"), references.floats("image"));
    trial.builder.output("out", vae_encoder(trial.builder, model.spec.vae, *model.tensors, image));
    EXPECT_LT(distance(trial.finish(model)["out"], references.floats("moments")), kTolerance) << name;
  }
}

TEST(Variants, ControlNetsSteerTheUNetAsInDiffusers) {
  for (const auto& [name, steered] : {std::pair<std::string, std::string>{"small-sd1-controlnet", "small-sd1-inpaint"},
                                      {"small-sdxl-controlnet", "small-sdxl"},
                                      {"small-sdxl-controlnet-pruned", "small-sdxl-ssd"}}) {
    const test::References references("models/" + name);
    const Checkpoint model = open_file(seeded::single_file(steered));
    const checkpoint::UNetSpec& spec = model.spec.unet;
    const checkpoint::ControlNet control = open_controlnet_for(model, name);

    const auto error_with = [&](const Floats& pixels) {
      Trial first;
      const NodeId hint = first.input("hint", references.shape("hint"), pixels);
      const UNetInputs shared = inputs_from(references, first, spec);
      for (int at = 0;
           const NodeId residual : controlnet(first.builder, control.spec, *control.tensors, shared, hint)) {
        first.builder.output(std::to_string(at++), residual);
      }
      graph::Tensors residuals = graph::interpret(std::move(first.builder).finish(), *control.tensors, first.inputs);

      Trial second;
      UNetInputs inputs = inputs_from(references, second, spec);
      for (const Shape& shape : residual_shapes(spec, references.shape("unet.latent"))) {
        const std::string key = std::to_string(inputs.residuals.size());
        inputs.residuals.push_back(second.input(key, shape, residuals.at(key)));
      }
      second.builder.output("out", unet(second.builder, spec, *model.tensors, inputs));
      return distance(second.finish(model)["out"], references.floats("unet.output"));
    };
    Floats hint = references.floats("hint");
    EXPECT_LT(error_with(hint), kTolerance) << name;
    std::ranges::reverse(hint);
    EXPECT_GT(error_with(hint), 1000 * kTolerance) << name;
  }
}

Floats run_probe(const Checkpoint& model, int64_t side = checkpoint::Probe::kLatentSide) {
  using checkpoint::Probe;
  Trial trial;
  trial.builder.output(
      "out", add_unet(trial, model, {1, side, side, 4}, Floats(side * side * 4, Probe::kValue), Probe::kTimestep,
                      Probe::kTokens, Floats(Probe::kTokens * model.spec.unet.context_width, Probe::kValue)));
  return trial.finish(model)["out"];
}

TEST(Probe, TellsEpsFromV) {
  for (const auto& [name, prediction] : {std::pair{"small-sd2", "eps"}, {"small-sd2-v", "v"}}) {
    Checkpoint model = open_file(seeded::single_file(name));
    settle_by_probe(model.spec, run_probe(model));
    EXPECT_EQ(name_of(model.spec.prediction.value), prediction);
  }
}

TEST(Seeded, EveryBranchOfTheUNetMatters) {
  const seeded::TensorFile whole = seeded::single_file("small-odd");
  const Floats expected = run_probe(open_file(whole), 3);
  int branches = 0;
  for (const formats::TensorToWrite& tensor : whole.tensors) {
    const auto ends = [&](std::string_view last_layer) { return tensor.name.ends_with(last_layer); };
    if (std::ranges::none_of(std::array{"out_layers.3.weight", "emb_layers.1.weight", "attn2.to_out.0.weight"}, ends))
      continue;
    seeded::TensorFile file = whole;
    test::replace_tensor(file, tensor.name, tensor.info.dims);
    EXPECT_GT(distance(run_probe(open_file(file), 3), expected), 100 * kTolerance) << tensor.name;
    ++branches;
  }
  EXPECT_EQ(branches, 36);
}

TEST(Seeded, BitsAreTheSameEverywhere) {
  const seeded::TensorFile file = seeded::single_file("small-odd");
  std::vector<std::byte> bytes;
  formats::write_safetensors(file.tensors, file.metadata,
                             [&](auto piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
  EXPECT_EQ(hash_of(bytes).hex(), "0a3e0a39e0d8f4bb232c1810149023e5");
}

int64_t gigaflops(Trial& trial, NodeId output) {
  trial.builder.output("out", output);
  const graph::Graph graph = std::move(trial.builder).finish();
  int64_t total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) total += 2 * graph::multiply_adds(graph, id);
  return std::llround(total / 1e9);
}

TEST(FullSize, GraphsDoThePublishedArchitecturesWork) {
  const Checkpoint sd15 = open_file(seeded::single_file("sd15"));
  const Checkpoint sdxl = open_file(seeded::single_file("sdxl"));
  Trial small, large, decode, encode;
  EXPECT_EQ(gigaflops(small, add_unet(small, sd15, {1, 64, 64, 4}, {}, 0, 77, {})), 803);
  EXPECT_EQ(gigaflops(large, add_unet(large, sdxl, {1, 128, 128, 4}, {}, 0, 77, {})), 6761);
  const NodeId latent = decode.input("latent", {1, 64, 64, 4}, {});
  EXPECT_EQ(gigaflops(decode, vae_decoder(decode.builder, sd15.spec.vae, *sd15.tensors, latent)), 2515);
  const NodeId image = encode.input("image", {1, 512, 512, 3}, {});
  EXPECT_EQ(gigaflops(encode, vae_encoder(encode.builder, sd15.spec.vae, *sd15.tensors, image)), 1117);
}

}  // namespace
}  // namespace sfumato::models
