#include <array>
#include <random>

#include "fixture.h"

namespace sfumato::checkpoint {
namespace {

using namespace test;
using seeded::single_file;
using testing::ElementsAre;
using testing::FieldsAre;

using Refusal = CheckpointTest;
using Inspection = CheckpointTest;

seeded::TensorFile zeros(std::initializer_list<std::pair<const char*, Dims>> tensors) {
  seeded::TensorFile file;
  for (const auto& [name, dims] : tensors) add_zeros(file, name, dims);
  return file;
}

bool is_unused(std::string_view name) {
  return name.starts_with("first_stage_model.encoder.") || name.starts_with("first_stage_model.quant_conv.") ||
         name.ends_with("position_ids") || name.ends_with("logit_scale");
}

TEST_F(Refusal, NamesAMissingOrMisshapenTensorAsTheFileDoes) {
  const seeded::TensorFile whole = single_file("small-sdxl");
  std::mt19937 random(3);
  for (int round = 0; round < 40; ++round) {
    const size_t index = random() % whole.tensors.size();
    const std::string& name = whole.tensors[index].name;
    if (is_unused(name)) continue;
    seeded::TensorFile file = whole;
    Dims& dims = file.tensors[index].info.dims;
    if (round % 2 == 0) {
      file.tensors.erase(file.tensors.begin() + index);
    } else {
      dims[random() % dims.size()] -= 1;
    }
    files_.add(kPath, std::move(file));
    EXPECT_THAT([&] { open(files_, kPath); }, Fails(Fault::Input, fmt::format("{}: tensor \"{}\"", kPath, name)));
  }
}

TEST_F(Refusal, SurvivesWholeModulesThatAreGoneOrShapeless) {
  const std::array<Dims, 4> shapes{{{}, {0}, {1, 1}, {0, int64_t{1} << 55, 3, 3}}};
  const seeded::TensorFile whole = single_file("small-sdxl");
  std::mt19937 random(5);
  for (int round = 0; round < 30; ++round) {
    const std::string& name = whole.tensors[random() % whole.tensors.size()].name;
    if (is_unused(name)) continue;
    const std::string module = name.substr(0, name.find('.', random() % name.size()));
    seeded::TensorFile file = whole;
    for (formats::TensorToWrite& tensor : file.tensors) {
      if (tensor.name.starts_with(module)) tensor.info.dims = shapes[round % shapes.size()];
    }
    // A UNet with no middle block is a distilled one, and opens.
    if (round % 5 == 0 && !module.starts_with(kUNet + "middle"))
      remove_tensors(file, module.substr(0, module.find('.', 24)));
    files_.add(kPath, std::move(file));
    EXPECT_THAT([&] { open(files_, kPath); }, Fails(Fault::Input, kPath)) << module;
  }
}

TEST_F(Refusal, GivesBothShapes) {
  seeded::TensorFile file = single_file("small-sd2");
  replace_tensor(file, "cond_stage_model.model.transformer.resblocks.1.attn.in_proj_weight", {128, 128});
  expect_refused(file, "in_proj_weight\" has the shape [128, 128], but should be [384, 128]");
}

TEST_F(Refusal, NeverLeavesOutABlockOrATensor) {
  const auto without = [](const char* piece) {
    seeded::TensorFile file = single_file("small-sd1");
    remove_tensors(file, piece);
    return file;
  };
  expect_refused(without("encoder.layers.1."), "encoder.layers.1.layer_norm1.weight\" is missing");
  expect_refused(without("output_blocks.5.1."), "output_blocks.5.1.norm.weight\" is missing");
  expect_refused(without("decoder.up.2."), "decoder.up.2.block.0.norm1.weight\" is missing");
  seeded::TensorFile file = single_file("small-sd1");
  add_zeros(file, kUNet + "out.2.scale_weight", {});
  expect_refused(file, "out.2.scale_weight\" has no place in a Stable Diffusion unet");
  replace_tensor(file, kUNet + "out.2.weight", {4, 64, 3, 3}, DType::I8);
  expect_refused(file, "holds i8, and quantised weights are read only from GGUF files");
}

TEST_F(Refusal, NamesAMissingPart) {
  for (const auto& [prefix, message] : {std::pair{"first_stage_model.", "has no VAE. Give one with --vae"},
                                        {"conditioner.embedders.0.", "has no text encoder"},
                                        {"conditioner.embedders.1.", "has no second text encoder"},
                                        {"model.diffusion_model.", "has no UNet"}}) {
    seeded::TensorFile file = single_file("small-sdxl");
    remove_tensors(file, prefix);
    expect_refused(file, message);
  }
  files_.add_folder("f", "small-sdxl");
  expect_refused("f/unet", "f/unet has no text encoder");
  files_.remove("f/text_encoder_2");
  expect_refused("f", "Download its text_encoder_2 folder");
  files_.remove("f/unet/diffusion_pytorch_model.safetensors");
  expect_refused("f", "f has no UNet");
  files_.add_text("f/unet/diffusion_pytorch_model.bin", "PK\x03\x04");
  EXPECT_THAT([&] { open(files_, "f"); }, Fails(Fault::Input, "diffusion_pytorch_model.bin is truncated"));
  EXPECT_THAT([&] { open(files_, "dir"); }, Fails(Fault::Input, "dir is a folder with no model_index.json"));
  EXPECT_THAT([&] { open(files_, "nowhere"); }, Fails(Fault::Input, "nowhere does not exist"));
}

TEST_F(Refusal, OfPartsFromDifferentModels) {
  files_.add_folder("f", "small-sd1");
  files_.add("f/text_encoder/model.safetensors",
             seeded::folder_weights("small-odd").at("text_encoder/model.safetensors"));
  files_.remove("f/text_encoder/config.json");
  expect_refused("f", "takes a context of width 32, but its text encoders give 44");
}

TEST_F(Refusal, OfAWrongVae) {
  files_.add(kPath, single_file("small-sd1"));
  files_.add("lora", zeros({{"lora_unet_conv_in.lora_down.weight", {4, 4}}}));
  expect_refused(kPath, "--vae: lora is a LoRA", {.vae = "lora"});
  files_.add("tiny", zeros({{"1.conv.0.weight", {64, 64, 3, 3}}}));
  expect_refused(kPath, "--vae: tiny is TAESD's encoder", {.vae = "tiny"});
  seeded::TensorFile wide = seeded::folder_weights("small-sd1").at("vae/diffusion_pytorch_model.safetensors");
  remove_tensors(wide, "quant_conv.");
  replace_tensor(wide, "decoder.conv_in.weight", {64, 16, 3, 3});
  files_.add("wide", wide);
  expect_refused(kPath, "wide has a VAE for latents of 16 channels, but the UNet's have 4", {.vae = "wide"});
}

TEST_F(Refusal, OfVariantsByName) {
  for (const auto& [channels, name] : {std::pair{8, "InstructPix2Pix"},
                                       {6, "takes 6 channels and returns 4"},
                                       {5, "depth-to-image"},
                                       {7, "x4 upscaler"}}) {
    seeded::TensorFile file = single_file("small-sd1");
    replace_tensor(file, kUNet + "input_blocks.0.0.weight", {64, channels, 3, 3});
    EXPECT_EQ(expect_refused(file, name).family, "sd1");
  }
  for (const auto& [marker, name] : {std::pair{"edm_vpred.sigma_max", "CosXL"}, {"edm_mean", "Playground 2.5"}}) {
    seeded::TensorFile file = single_file("small-sdxl");
    add_zeros(file, marker, {0});
    EXPECT_EQ(expect_refused(file, name).spec.value().family, "sdxl");
  }
  seeded::TensorFile sdxs = single_file("small-sd2");
  replace_tensor(sdxs, kUNet + "input_blocks.1.1.transformer_blocks.0.attn1.to_k.weight", {64, 128});
  expect_refused(sdxs, "is an SDXS model");
}

TEST_F(Refusal, OfOtherArchitecturesByName) {
  const auto sd3 = zeros({{"model.diffusion_model.joint_blocks.0.x_block.attn.qkv.weight", {6, 2}}});
  EXPECT_EQ(expect_refused(sd3, "is a Stable Diffusion 3 model, which is not supported yet").family, "sd3");
  EXPECT_EQ(expect_refused(zeros({{"double_blocks.0.img_attn.qkv.weight", {6, 2}}}), "is a FLUX model").family, "flux");
  files_.add_text("f/model_index.json", R"({"_class_name": "FluxPipeline", "transformer": ["diffusers", "Flux"]})");
  files_.add_text("f/text_encoder_2/model.safetensors.index.json", R"({"weight_map": {"a": "not-fetched"}})");
  EXPECT_EQ(expect_refused("f", "f is a FLUX model").family, "flux");
  files_.set("f/model_index.json", "_class_name", "\"KandinskyV22Pipeline\"");
  expect_refused("f", "a pipeline of the class \"KandinskyV22Pipeline\"");
}

TEST_F(Refusal, OfSettingsThatChangeTheMathematics) {
  for (const auto& [file, key, value] : {std::tuple{"unet/config.json", "flip_sin_to_cos", "false"},
                                         {"unet/config.json", "freq_shift", "1"},
                                         {"unet/config.json", "act_fn", "\"gelu\""},
                                         {"unet/config.json", "time_embedding_act_fn", "\"silu\""},
                                         {"vae/config.json", "shift_factor", "0.06"},
                                         {"text_encoder/config.json", "hidden_act", "\"relu\""},
                                         {"tokenizer/special_tokens_map.json", "pad_token", "\"<pad>\""},
                                         {"scheduler/scheduler_config.json", "prediction_type", "\"sample\""},
                                         {"scheduler/scheduler_config.json", "beta_schedule", "\"squaredcos_cap_v2\""},
                                         {"scheduler/scheduler_config.json", "_class_name", "\"EDMEulerScheduler\""}}) {
    files_.add_folder("f", "small-odd");
    files_.set(fmt::format("f/{}", file), key, value);
    expect_refused("f", fmt::format("f/{}: {} is {}, which is not supported yet", file, key, value));
  }
  files_.add_folder("f", "small-odd");
  files_.set("f/unet/config.json", "only_cross_attention", "[false, true]");
  expect_refused("f", "only_cross_attention is true");
  files_.add_folder("f", "small-odd");
  files_.set("f/unet/config.json", "attention_head_dim", "7");
  expect_refused("f", "width 24 cannot be split into the 7 heads that f/unet/config.json gives");
  files_.set("f/unet/config.json", "attention_head_dim", "0");
  EXPECT_THAT([&] { open(files_, "f"); },
              Fails(Fault::Input, "attention_head_dim is \"0\", but must be a whole number"));
}

TEST_F(Inspection, SaysWhatAFileThatIsNoModelIs) {
  const auto expect_kind = [&](const seeded::TensorFile& file, const char* message, Kind kind, const char* family) {
    const Description description = expect_refused(file, message);
    EXPECT_EQ(name_of(description.kind), name_of(kind));
    EXPECT_EQ(description.family, family);
  };
  expect_kind(
      zeros({{"unet.down_blocks.1.attn2.to_k.lora_A.weight", {4, 2048}}, {"unet.up_blocks.0.lora_B.weight", {8, 4}}}),
      "is a LoRA, not a whole model", Kind::Lora, "sdxl");
  expect_kind(zeros({{"lora_unet_double_blocks_0_img_attn_qkv.lora_up.weight", {8, 4}}}), "is a LoRA", Kind::Lora,
              "flux");
  expect_kind(zeros({{"controlnet_cond_embedding.conv_in.weight", {16, 3, 3, 3}},
                     {"down_blocks.0.attn2.to_k.weight", {8, 1024}}}),
              "is a ControlNet", Kind::ControlNet, "sd2");
  expect_kind(zeros({{"emb_params", {3, 768}}}), "is a textual inversion embedding", Kind::Embedding, "sd1");
  expect_kind(zeros({{"clip_g", {2, 1280}}, {"clip_l", {2, 768}}}), "embedding", Kind::Embedding, "sdxl");
  expect_kind(zeros({{"classifier.weight", {10, 10}}}), "has no Stable Diffusion UNet", Kind::Unknown, "");
  expect_kind({}, "has no Stable Diffusion UNet", Kind::Unknown, "");
  expect_kind(zeros({{"string_to_param.*", {3, 768}}, {"string_to_token.*", {}}}), "to --embedding", Kind::Embedding,
              "sd1");
  expect_kind(zeros({{"concept_embeds", {17, 768}}}), "is a safety checker", Kind::SafetyChecker, "");
  const auto parts = seeded::folder_weights("small-sd1");
  expect_kind(parts.at("vae/diffusion_pytorch_model.safetensors"), "and this file to --vae", Kind::Vae, "");
  expect_kind(parts.at("text_encoder/model.safetensors"), "is a text encoder", Kind::TextEncoder, "");
}

TEST_F(Inspection, CountsEachPart) {
  seeded::TensorFile file = single_file("sd15");
  add_zeros(file, "model_ema.decay", {}, DType::F32);
  replace_tensor(file, kUNet + "out.2.bias", {4}, DType::F32);
  files_.add(kPath, file);
  const Description description = describe(files_, kPath);
  EXPECT_EQ(description.problem, "");
  EXPECT_THAT(
      description.parts,
      ElementsAre(FieldsAre("unet", 686, 859'520'964, 1'719'041'936, ElementsAre(DType::F16, DType::F32),
                            ElementsAre("f16", "f32")),
                  FieldsAre("text_encoder", 196, 123'060'480, 246'120'960, ElementsAre(DType::F16), ElementsAre("f16")),
                  FieldsAre("vae", 248, 83'653'863, 167'307'726, ElementsAre(DType::F16), ElementsAre("f16")),
                  FieldsAre("ema", 1, 1, 4, ElementsAre(DType::F32), ElementsAre("f32")),
                  FieldsAre("other", 1, 77, 616, ElementsAre(DType::I64), ElementsAre("i64"))));
}

}  // namespace
}  // namespace sfumato::checkpoint
