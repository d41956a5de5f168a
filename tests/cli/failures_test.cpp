#include <fmt/core.h>

#include <chrono>

#include "cli/user.h"

namespace sfumato::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int kEnvironment = 1;
constexpr int kInput = 2;
const std::string kUNet = "model.diffusion_model.";

formats::TensorToWrite filled(std::string name, const Dims& dims, float value = 0) {
  const auto produce = [dims, value](const formats::Sink& sink) {
    const std::vector<float> values(element_count(dims), value);
    sink(std::as_bytes(std::span(values)));
  };
  return {std::move(name), {DType::F32, dims}, produce};
}

class Failures : public User {
 protected:
  Failures() { here.write("out.png", "an earlier picture"); }

  /// Expects one message that holds each of `parts`, and nothing written or lost. Returns standard error.
  std::string fails(const Words& words, int status, const Words& parts) const {
    const Outcome outcome = run(command(words));
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_EQ(outcome.out, "");
    const std::string message = outcome.err.substr(std::min(outcome.err.find("error: "), outcome.err.size()));
    EXPECT_EQ(std::ranges::count(message, '\n'), 1) << outcome.err;
    for (const std::string& part : parts) EXPECT_THAT(message, HasSubstr(part));
    expect_untouched();
    return outcome.err;
  }

  void refused(const Words& words, const Words& parts, int status = kInput) const {
    EXPECT_THAT(fails(words, status, parts), Not(HasSubstr("Sampling")));
  }

  void expect_untouched() const {
    EXPECT_THAT(here.files(), ElementsAre("out.png"));
    EXPECT_EQ(here.read("out.png"), "an earlier picture");
  }

  std::string written(const seeded::TensorFile& file) const {
    seeded::write(file, elsewhere / "bad.safetensors");
    return elsewhere / "bad.safetensors";
  }

  /// The small model with one tensor full of `value`, and in another shape if one is given.
  std::string with_tensor(const std::string& name, float value, const Dims& dims = {}) const {
    seeded::TensorFile file = seeded::single_file("small-sd1");
    auto& tensor =
        file.tensors.at(std::ranges::find(file.tensors, name, &formats::TensorToWrite::name) - file.tensors.begin());
    tensor = filled(name, dims.empty() ? tensor.info.dims : dims, value);
    return written(file);
  }
};

TEST_F(Failures, FilesThatAreNotWholeModels) {
  refused(generate("absent.safetensors"), {"absent.safetensors"});
  refused(generate(elsewhere.path()), {elsewhere.path()});

  const fs::path cut = elsewhere / "cut.safetensors";
  fs::copy_file(model(), cut);
  fs::resize_file(cut, 900'000);
  refused(generate(cut), {"cut.safetensors is truncated", "900"});
  refused({"inspect", cut}, {"cut.safetensors is truncated"});

  refused(generate(elsewhere.write("page.safetensors", "<!DOCTYPE html>\n<html><body>Log in</body></html>")),
          {"page.safetensors", "HTML"});
  refused(generate(elsewhere.write("lfs.safetensors", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n")),
          {"lfs.safetensors", "git lfs pull"});
}

TEST_F(Failures, AdaptersAndOtherArchitectures) {
  const std::string lora = "lora_unet_down_blocks_0_attentions_0_transformer_blocks_0_attn2_to_k";
  const std::string file =
      written({{filled(lora + ".lora_down.weight", {4, 768}), filled(lora + ".lora_up.weight", {320, 4})}});
  refused(generate(file), {"bad.safetensors", "LoRA"});
  EXPECT_THAT(succeed({"inspect", file}).out, testing::ContainsRegex("kind +lora"));

  refused(generate(written({{filled("control_model.input_hint_block.0.weight", {16, 3, 3, 3}),
                             filled("control_model.zero_convs.0.0.weight", {8, 8, 1, 1})}})),
          {"bad.safetensors", "ControlNet"});
  refused(generate(written({{filled("double_blocks.0.img_attn.qkv.weight", {8, 8}),
                             filled("double_blocks.0.img_attn.norm.key_norm.scale", {8})}})),
          {"bad.safetensors", "FLUX"});
}

TEST_F(Failures, AMissingVaeCanBeSupplied) {
  seeded::TensorFile file = seeded::single_file("small-sd1");
  std::erase_if(file.tensors, [](const auto& tensor) { return tensor.name.starts_with("first_stage_model."); });
  refused(generate(written(file)), {"bad.safetensors", "VAE", "--vae"});
  refused(generate() + Words{"--vae", "absent.safetensors"}, {"absent.safetensors"});
  succeed(generate(written(file)) + Words{"--vae", model()});
}

TEST_F(Failures, ATensorOfTheWrongShape) {
  refused(generate(with_tensor(kUNet + "middle_block.0.in_layers.2.bias", 0, {7})), {"bad.safetensors", "[7]"});
}

TEST_F(Failures, NanIsNeverAnImage) {
  refused(generate(with_tensor("first_stage_model.decoder.conv_out.bias", NAN)), {"conv_out.bias", "NaN"});

  // Finite weights that overflow can be found only by running them.
  fails(generate(with_tensor(kUNet + "input_blocks.0.0.weight", 3e38F)) + Words{"--steps", "50"}, kInput,
        {"by step 1, ", "UNet", "NaN"});
  fails(generate(with_tensor("first_stage_model.decoder.conv_in.weight", 3e38F)), kInput, {"--vae", "NaN"});
}

TEST_F(Failures, AnUnwritableOutput) {
  refused(generate() + Words{"-o", "absent/out.png"}, {"absent"});
  refused(generate() + Words{"-o", "absent/"}, {"absent"});
  refused(generate() + Words{"-o", "out.png/inside.png"}, {"out.png/inside.png"});
  refused(generate() + Words{"-o", "out.gif"}, {"--output out.gif", ".png, .jpg or .webp"});
  refused(generate() + Words{"--dump", "out.png"}, {"--dump", "out.png"});

  fs::create_directory(elsewhere / "out-2.png");
  refused(generate() + Words{"-o", elsewhere / "out.png", "--count", "2"}, {"out-2.png"});
  fs::copy_file(model(), elsewhere / "model");
  refused(generate(elsewhere / "model") + Words{"-o", elsewhere / "model"}, {"would replace the model"});
}

TEST_F(Failures, ASizeThatCannotFit) {
  const std::string said = fails(generate() + Words{"-W", "8192", "-H", "8192", "--max-memory", "0.5G"}, kInput,
                                 {"8192x8192", "GiB of memory, but only 512.0 MiB is available under --max-memory"});
  EXPECT_THAT(said, Not(HasSubstr("Loading")));
}

TEST_F(Failures, BadFlags) {
  const Words bad[] = {
      {"--width", "8193"},    {"--height", "0"},       {"--width", "12.5"},     {"--steps", "99999999999999999999"},
      {"--steps", "-3"},      {"--cfg-scale", "7,5"},  {"--cfg-scale", "nan"},  {"--seed", "-2"},
      {"--count", "0"},       {"--batch-size", "65"},  {"--clip-skip", "99"},   {"--sampler", "dpm2"},
      {"--schedule", "beta"}, {"--rng", "mps"},        {"--prediction", "x0"},  {"--preset", "hot"},
      {"--weights", "q3"},    {"--precision", "f16"},  {"--threads", "0"},      {"--max-memory", "lots"},
      {"--device", "tpu"},    {"--device", "cpu:1"},   {"--target", "cpu:z80"}, {"--colour"},
      {"--device", "cuda:x"}, {"--device", "vulkan:"}, {"--target", "tpu"},     {"--target", "vulkan"},
  };
  for (const Words& flag : bad) refused(generate() + flag, flag);
  refused(generate() + Words{"-p", "caf\xE9"}, {"--prompt", "UTF-8"});
  refused(generate() + Words{"--device", "metal:99"}, {"--device metal:99"}, kEnvironment);
  refused({"generate", "-p", "a fox"}, {"--model"});
  refused({"generate", "-m", model()}, {"--prompt"});
  refused(generate() + Words{"-p", "a", "red", "fox"}, {"'red' was not expected", "quotes"});
  refused({"paint"}, {"paint"});
  refused({}, {"generate"});
}

TEST_F(Failures, CtrlCStopsWithinASecond) {
  succeed(generate() + Words{"-o", elsewhere / "warm.png"});
  const auto interrupt_at = [&](const char* phase, const Words& flags) {
    TempProcess process(command(generate() + flags));
    ASSERT_TRUE(process.wait_for_error_text(phase));
    const auto pressed = std::chrono::steady_clock::now();
    process.interrupt();
    const Outcome outcome = process.wait();
    EXPECT_LT(std::chrono::steady_clock::now() - pressed, std::chrono::seconds(1)) << phase;
    EXPECT_EQ(outcome.status, 130) << phase;
    EXPECT_THAT(outcome.err, testing::EndsWith("Interrupted.\n"));
    expect_untouched();
  };
  interrupt_at("Sampling", {"--steps", "1000"});
  interrupt_at("Decoding", {"--steps", "1", "-W", "512", "-H", "512"});
  cache = elsewhere / "empty";
  interrupt_at("Compiling", {});
}

}  // namespace
}  // namespace sfumato::test
