#include <algorithm>
#include <utility>

#include "cli/user.h"
#include "image/file.h"
#include "os/file.h"
#include "seeded_lora.h"

// Files and flags that could be taken for one another, above all when an image is repeated.
namespace sfumato::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Namesakes : public User {
 protected:
  Namesakes() {
    raster::Image photo = raster::Image::filled(64, 64, raster::kRgb);
    for (size_t at = 0; at < photo.bytes.size(); ++at) photo.bytes[at] = at * at / 97;
    save("photo.png", photo);
  }

  void save(const std::string& name, const raster::Image& image) const {
    os::write_atomically(here / name, image::encode(image::Format::Png, image));
  }

  void put(const std::string& name, const seeded::TensorFile& file) const { seeded::write(file, here.write(name, "")); }
  void put_lora(const std::string& name, uint64_t seed) const {
    put(name, seeded::lora("small-sd1", "kohya", {.seed = seed}));
  }

  static Words repeat() { return {"generate", "--from", "out.png", "--model-dir", ".", "-o", "again.png"}; }

  void expect_repeated(const Words& flags) const {
    EXPECT_THAT(succeed(repeat() + flags).err, Not(HasSubstr("warning")));
    EXPECT_TRUE(here.read("again.png") == here.read("out.png"));
  }

  std::string refusal(const Words& words) const {
    const Outcome outcome = run(command(words));
    EXPECT_EQ(outcome.status, 2) << outcome.err;
    return outcome.err;
  }
};

TEST_F(Namesakes, RepeatingTakesTheFilesThatWereUsed) {
  for (const uint64_t seed : {1, 2}) {
    const std::string folder = seed == 1 ? "a/" : "b/";
    put(folder + "model.safetensors", seeded::single_file("small-sd1", {.seed = seed}));
    put(folder + "net [v2].safetensors", seeded::single_file("small-sd1-controlnet", {.seed = seed}));
    put_lora(folder + "style.safetensors", seed);
    put_lora(folder + "pytorch_lora_weights.safetensors", seed + 2);
  }
  put_lora("b/x:y.safetensors", 5);
  succeed(generate("b/model.safetensors") + Words{"-p", "a fox <lora:b/style:0.25:dyn=2>", "--lora-dir", ".", "--lora",
                                                  "a/style.safetensors:0.5", "--lora", "b", "--lora",
                                                  "b/x:y.safetensors", "--controlnet", "b/net [v2].safetensors",
                                                  "--control-image", "photo.png"});
  expect_repeated({});
  expect_repeated({"--lora-dir", "a"});
}

TEST_F(Namesakes, ALoraOfTheSameNameDoesNotStandIn) {
  put_lora("a/style.safetensors", 1);
  put_lora("b/style.safetensors", 2);
  succeed(generate() + Words{"--lora", "a/style.safetensors", "--lora", "b/style.safetensors:0.5"});
  expect_repeated({"-m", model()});

  put_lora("a/style.safetensors", 3);
  EXPECT_THAT(refusal(repeat() + Words{"-m", model()}), HasSubstr("a/style.safetensors is not the same"));
}

TEST_F(Namesakes, EmbeddingsAreFoundByTheirWordsAndSubfolders) {
  const seeded::TensorFile parent = seeded::single_file("small-sd1");
  formats::TensorToWrite vectors = *std::ranges::find_if(
      parent.tensors, [](const auto& tensor) { return tensor.name.ends_with("final_layer_norm.weight"); });
  vectors.info.dims = {1, vectors.info.dims[0]};
  for (const auto& [file, tensor] :
       {std::pair{"a/learned_embeds", "<cat>"}, {"b/learned_embeds", "<dog>"}, {"words/old/owl", "emb_params"}}) {
    vectors.name = tensor;
    put(std::string(file) + ".safetensors", {{vectors}});
  }
  succeed(generate() + Words{"-p", "<dog> embedding:old/owl", "--embedding", "b/learned_embeds.safetensors",
                             "--embeddings-dir", "words"});
  expect_repeated({"-m", model(), "--embeddings-dir", "words"});
}

TEST_F(Namesakes, AChoiceThatTheTextCannotSettleGetsAWarning) {
  put_lora("a/style.safetensors", 1);
  put_lora("b/style.safetensors", 2);
  put("RealESRGAN_x2plus.safetensors", seeded::single_file("small-esrgan-x2"));
  here.write(
      "theirs.txt",
      "a fox <lora:style:1>\nSteps: 1, Sampler: Euler, Size: 32x32, Hires upscale: 2, Hires upscaler: R-ESRGAN 2x+");
  const std::string told = succeed({"generate", "--from", "theirs.txt", "--model-dir", ".", "-m", model()}).err;
  EXPECT_THAT(told, HasSubstr("warning: LoRA: style could also be ./b/style.safetensors"));
  EXPECT_THAT(told, HasSubstr("Using --upscaler ./RealESRGAN_x2plus.safetensors"));
}

TEST_F(Namesakes, CannyTakesTheInitImageAndASecondHintGetsAWarning) {
  const Words steered = generate() + Words{"-i", "photo.png", "--controlnet", model("small-sd1-controlnet"), "--canny"};
  succeed(steered + Words{"-o", "implied.png"});
  EXPECT_THAT(succeed(steered + Words{"--control-image", "implied.png", "--control-image", "photo.png"}).err,
              HasSubstr("warning: --control-image is given more than once"));
  EXPECT_TRUE(here.read("implied.png") == here.read("out.png"));
}

TEST_F(Namesakes, APreviewIsNotTheOutput) {
  EXPECT_THAT(refusal(generate() + Words{"--preview", "./out.png", "--preview-vae", model("small-taesd")}),
              HasSubstr("would replace the preview"));
}

TEST_F(Namesakes, AFaintMaskIsNotCalledBlack) {
  save("faint.png", raster::Image::filled(64, 64, raster::kRgb, 100));
  EXPECT_THAT(refusal(generate() + Words{"-i", "photo.png", "--mask", "faint.png"}),
              HasSubstr("too faint, 100 of 255"));
}

TEST_F(Namesakes, OtherToolsSpellingsAreTheSameFlags) {
  const Words redraw = generate() + Words{"-i", "photo.png"};
  succeed(redraw + Words{"--strength", "1", "--sampler", "euler", "--schedule", "karras"});
  succeed(redraw +
          Words{"--denoising-strength", "1", "--sampling-method", "euler", "--scheduler", "karras", "-o", "same.png"});
  EXPECT_TRUE(here.read("same.png") == here.read("out.png"));
}

}  // namespace
}  // namespace sfumato::test
