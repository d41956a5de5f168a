// TAESD, ESRGAN and the safety checker, as their files come. The references are from tests/oracle/small_networks.py.

#include <gmock/gmock.h>

#include "checkpoint/description.h"
#include "checkpoint/tiny_vae.h"
#include "checkpoint/upscaler.h"
#include "graph/interpreter.h"
#include "models/esrgan.h"
#include "models/vae.h"
#include "support/fails.h"
#include "support/references.h"
#include "support/seeded_files.h"

namespace sfumato::checkpoint {
namespace {

using seeded::single_file;
using seeded::TensorFile;
using test::Fails;
using test::rename_tensors;
using testing::HasSubstr;
using Floats = std::vector<float>;

auto Near(const Floats& expected) { return testing::Pointwise(testing::FloatNear(5e-5F), expected); }

TensorFile in_folder(std::string_view network) { return seeded::folder_weights(network).begin()->second; }

TensorFile prefixed(TensorFile file, const std::string& prefix) {
  for (formats::TensorToWrite& tensor : file.tensors) tensor.name.insert(0, prefix);
  return file;
}

TensorFile joined(TensorFile file, const TensorFile& more) {
  file.tensors.insert(file.tensors.end(), more.tensors.begin(), more.tensors.end());
  return file;
}

Floats run(const auto& network, const auto& spec, const TensorSource& tensors, Shape shape, Floats input) {
  graph::Builder builder("test");
  builder.output("out", network(builder, spec, tensors, builder.input("in", shape, Rate::Step)));
  return graph::interpret(std::move(builder).finish(), tensors, {{"in", std::move(input)}}).at("out");
}

std::string detail(const Description& description, std::string_view name) {
  const auto found = std::ranges::find(description.details, name, &Detail::name);
  return found == description.details.end() ? "" : found->value;
}

class Opening : public testing::Test {
 protected:
  Opening() { files_.add_folder("model", "small-sd1"); }

  TinyVae tiny(const std::string& path) const {
    return open_tiny_vae(files_, path, open(files_, "model").spec, "--taesd");
  }

  Floats decode(const VaeSpec& spec, const TensorSource& tensors) const {
    return run(models::vae_decoder, spec, tensors, references_.shape("taesd.latent"),
               references_.floats("taesd.latent"));
  }

  Floats enlarge(TensorFile file) {
    files_.add("upscaler", std::move(file));
    const Upscaler upscaler = open_upscaler(files_, "upscaler");
    return run(models::esrgan, upscaler.spec, *upscaler.tensors, {1, 1, 2, 3}, {0, 0.2F, 0.4F, 0.6F, 0.8F, 1});
  }

  test::SeededFiles files_;
  const test::References references_{"networks"};
};

TEST_F(Opening, ATinyDecoderUnderEachOfItsNames) {
  files_.add_folder("diffusers", "small-taesd");
  files_.add("original", single_file("small-taesd"));
  files_.add("comfy", prefixed(single_file("small-taesd"), "taesd_decoder."));
  for (const char* path : {"diffusers", "diffusers/diffusion_pytorch_model.safetensors", "original", "comfy"}) {
    const TinyVae opened = tiny(path);
    EXPECT_THAT(decode(opened.spec, *opened.tensors), Near(references_.floats("taesd.decoded"))) << path;
    EXPECT_EQ(opened.doubt, "");
    EXPECT_EQ(describe(files_, path).kind, Kind::Vae);
  }
}

TEST_F(Opening, AFolderWhoseOwnVaeIsTiny) {
  files_.add("usual", seeded::folder_weights("small-sd1").at("vae/diffusion_pytorch_model.safetensors"));
  files_.add_folder("model/vae", "small-taesd");
  const Checkpoint model = open(files_, "model");
  EXPECT_EQ(model.spec.vae.latent_scale.value, 1);
  EXPECT_THAT(decode(model.spec.vae, *model.tensors), Near(references_.floats("taesd.decoded")));

  const Floats moments = run(models::vae_encoder, model.spec.vae, *model.tensors, references_.shape("taesd.image"),
                             references_.floats("taesd.image"));
  Floats means;
  for (auto pixel = moments.begin(); pixel != moments.end(); pixel += 8) means.insert(means.end(), pixel, pixel + 4);
  EXPECT_THAT(means, Near(references_.floats("taesd.encoded")));

  EXPECT_EQ(open(files_, "model", {.vae = "usual"}).spec.vae.latent_scale.value, 0.18215);
}

TEST_F(Opening, TheWrongTinyVae) {
  files_.add("taesdxl_decoder.pth", single_file("small-taesd"));
  EXPECT_THAT(tiny("taesdxl_decoder.pth").doubt, HasSubstr("is for SDXL, so this sd1 model's colours will be wrong"));
  EXPECT_THAT([&] { open(files_, "model", {.vae = "taesdxl_decoder.pth"}).require_encoder(); },
              Fails(Fault::Input, "taesdxl_decoder.pth has no VAE encoder"));

  TensorFile flux = single_file("small-taesd");
  flux.tensors.erase(flux.tensors.begin());
  test::add_zeros(flux, "1.weight", {16, 16, 3, 3});
  files_.add("taef1", flux);
  EXPECT_THAT([&] { tiny("taef1"); }, Fails(Fault::Input, "--taesd: taef1 decodes 16 channels"));
  EXPECT_THAT([&] { tiny("model"); }, Fails(Fault::Input, "--taesd: model is a VAE, not TAESD's decoder"));

  TensorFile cut = single_file("small-taesd");
  test::remove_tensors(cut, "13.conv.2.bias");
  files_.add("cut", cut);
  EXPECT_THAT([&] { tiny("cut"); }, Fails(Fault::Input, "tensor \"13.conv.2.bias\" is missing"));
}

TEST_F(Opening, AnEsrganUnderEachOfItsNames) {
  const TensorFile current = in_folder("small-esrgan-x4");
  TensorFile bsrgan = current;
  for (const auto& [from, to] : {std::pair{"conv_body", "trunk_conv"},
                                 {"body.", "RRDB_trunk."},
                                 {"rdb", "RDB"},
                                 {"conv_up", "upconv"},
                                 {"conv_hr", "HRconv"}}) {
    rename_tensors(bsrgan, from, to);
  }
  const TensorFile unaveraged = seeded::folder_weights("small-esrgan-x4", {.seed = 1}).begin()->second;

  const Floats expected = enlarge(current);
  EXPECT_EQ(enlarge(single_file("small-esrgan-x4")), expected);
  EXPECT_EQ(enlarge(bsrgan), expected);
  EXPECT_EQ(enlarge(prefixed(bsrgan, "module.")), expected);
  EXPECT_EQ(enlarge(joined(prefixed(unaveraged, "params."), prefixed(current, "params_ema."))), expected);
  EXPECT_NE(enlarge(unaveraged), expected);
}

TEST_F(Opening, AnEsrganIsDescribed) {
  for (const auto& [name, scale] : {std::pair{"small-esrgan-x1", "1"},
                                    {"small-esrgan-x2", "2"},
                                    {"small-esrgan-plain-x1", "1"},
                                    {"small-esrgan-plain-x2", "2"},
                                    {"esrgan-x4", "4"}}) {
    files_.add(name, single_file(name));
    EXPECT_EQ(detail(describe(files_, name), "scale"), scale) << name;
  }
  const Description full = describe(files_, "esrgan-x4");
  EXPECT_EQ(full.kind, Kind::Upscaler);
  EXPECT_EQ(detail(full, "blocks"), "23");
  EXPECT_EQ(full.parts.front().parameters, 16'697'987);
}

TEST_F(Opening, OtherUpscalersAreRefusedByName) {
  const auto refusal_of = [&](TensorFile file, const char* tensor, Dims dims) {
    std::erase_if(file.tensors, [&](const auto& each) { return each.name == tensor; });
    test::add_zeros(file, tensor, std::move(dims));
    return [this, file] { enlarge(file); };
  };
  const TensorFile old = single_file("small-esrgan-x4");
  EXPECT_THAT(refusal_of({}, "layers.0.residual_group.blocks.0.norm1.weight", {8}),
              Fails(Fault::Input, "architecture SwinIR,"));
  EXPECT_THAT(refusal_of({}, "params.body.1.weight", {8}), Fails(Fault::Input, "architecture SRVGGNetCompact,"));
  EXPECT_THAT(refusal_of(old, "model.1.sub.0.RDB1.conv1x1.weight", {32, 16, 1, 1}),
              Fails(Fault::Input, "architecture ESRGAN+,"));
  EXPECT_THAT(refusal_of(old, "model.0.weight", {16, 1, 3, 3}), Fails(Fault::Input, "from 1 channels to 3"));
  EXPECT_THAT(refusal_of(old, "model.1.sub.1.RDB3.conv2.0.bias", {5}), Fails(Fault::Input, "has the shape"));
  EXPECT_THAT(refusal_of({}, "emb_params", {2, 768}), Fails(Fault::Input, "embedding, not an upscaler"));
  EXPECT_THAT([&] { open_upscaler(files_, "lancos"); }, Fails(Fault::Input, "--upscaler: lancos is not a file"));
}

TEST_F(Opening, ThePublishedSafetyCheckersLayout) {
  EXPECT_FALSE(open(files_, "model").spec.safety_checker);
  files_.add_folder("model", "safety-checker");
  const SafetyCheckerSpec spec = open(files_, "model").spec.safety_checker.value();
  EXPECT_EQ(std::tuple(spec.layers, spec.heads, spec.side, spec.tokens()), std::tuple(24, 16, 224, 257));
  EXPECT_EQ(describe(files_, "model").parts.back().name, "safety_checker");
  EXPECT_FALSE(open(files_, "model", {.safety_checker = false}).spec.safety_checker);

  // As transformers 5 saves it.
  files_.add("model/safety_checker/model.safetensors", single_file("safety-checker"));
  files_.set("model/feature_extractor/preprocessor_config.json", "size", R"({"shortest_edge": 256})");
  files_.set("model/feature_extractor/preprocessor_config.json", "image_mean", "[0.25, 0.5, 0.75]");
  const SafetyCheckerSpec newer = open(files_, "model").spec.safety_checker.value();
  EXPECT_EQ(newer.scaled_side, 256);
  EXPECT_EQ(newer.means, (Floats{0.25, 0.5, 0.75}));
}

TEST_F(Opening, ASafetyCheckerNeverVanishes) {
  const std::string weights = "model/safety_checker/model.safetensors";
  files_.set("model/model_index.json", "safety_checker", R"(["stable_diffusion", "StableDiffusionSafetyChecker"])");
  EXPECT_TRUE(open(files_, "model").spec.lacks_safety_checker);
  files_.add_text(weights, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_TRUE(open(files_, "model").spec.lacks_safety_checker);
  EXPECT_FALSE(open(files_, "model", {.safety_checker = false}).spec.lacks_safety_checker);

  files_.add_folder("model", "small-safety-checker");
  EXPECT_FALSE(open(files_, "model").spec.lacks_safety_checker);
  files_.set("model/feature_extractor/preprocessor_config.json", "crop_size", "64");
  EXPECT_THAT([&] { open(files_, "model"); }, Fails(Fault::Input, "crop_size is 64"));
  files_.add(weights, single_file("small-taesd"));
  EXPECT_THAT([&] { open(files_, "model"); }, Fails(Fault::Input, "without the safety checker: --no-safety-checker."));
  EXPECT_FALSE(open(files_, "model", {.safety_checker = false}).spec.safety_checker);
}

}  // namespace
}  // namespace sfumato::checkpoint
