#include <algorithm>
#include <fstream>
#include <iterator>

#include "checkpoint/sources.h"
#include "fixture.h"

namespace sfumato::checkpoint {
namespace {

using namespace test;
using seeded::single_file;
using testing::ElementsAre;
using testing::FieldsAre;

using Architecture = CheckpointTest;
using Spelling = CheckpointTest;
using Folder = CheckpointTest;
using Facts = CheckpointTest;
using Parts = CheckpointTest;

template <typename T>
void expect_fact(const Fact<T>& fact, std::type_identity_t<T> value, Evidence evidence) {
  EXPECT_EQ(fact.value, value);
  EXPECT_EQ(name_of(fact.reason.evidence), name_of(evidence));
}

/// Levels as "width/depth/heads" of each layer.
std::string outline(const std::vector<UNetLevel>& levels) {
  std::string text;
  for (const UNetLevel& level : levels) {
    for (const UNetLayer& layer : level) text += fmt::format("{}/{}/{} ", layer.width, layer.depth, layer.heads);
    text += "| ";
  }
  return text;
}

/// Compares each tensor with the one that a seeded folder has under its canonical name.
void expect_weights_of(std::string_view model, const Checkpoint& checkpoint) {
  for (const auto& [path, file] : seeded::folder_weights(model)) {
    for (const formats::TensorToWrite& tensor : file.tensors) {
      const std::string part = path.substr(0, path.find('/'));
      const std::string name = part + "." + tensor.name.substr(tensor.name.starts_with("text_model.") ? 11 : 0);
      ASSERT_NE(checkpoint.tensors->find(name), nullptr) << name;
      std::vector<std::byte> expected;
      tensor.produce([&](auto piece) { expected.insert(expected.end(), piece.begin(), piece.end()); });
      std::vector<std::byte> actual(expected.size());
      checkpoint.tensors->read(name, 0, actual);
      ASSERT_TRUE(actual == expected) << name;
    }
  }
}

TEST_F(Architecture, OfSd15) {
  const ModelSpec spec = open_file(single_file("sd15")).spec;
  EXPECT_EQ(spec.family, "sd1");
  EXPECT_EQ(outline(spec.unet.down), "320/1/8 320/1/8 | 640/1/8 640/1/8 | 1280/1/8 1280/1/8 | 1280/0/0 1280/0/0 | ");
  EXPECT_EQ(outline({spec.unet.middle}), "1280/1/8 1280/0/0 | ");
  EXPECT_EQ(spec.vae.factor(), 8);
  expect_fact(spec.vae.latent_scale, 0.18215, Evidence::Convention);
  expect_fact(spec.prediction, Prediction::Epsilon, Evidence::Convention);
  expect_fact(spec.native_size, 512, Evidence::Convention);
  const TextEncoderSpec& text = spec.text_encoders.at(0);
  EXPECT_THAT(std::tuple(text.heads.value, text.context_layers, text.max_clip_skip(), text.pad_token.value),
              FieldsAre(12, 12, 12, 49407));
  EXPECT_EQ(text.activation.value, Activation::QuickGelu);
}

TEST_F(Architecture, OfSd21WithOrWithoutItsUnusedLayer) {
  seeded::TensorFile file = single_file("sd21");
  for (const int64_t layers : {24, 23}) {
    if (layers == 23) remove_tensors(file, "resblocks.23.");
    const ModelSpec spec = open_file(file).spec;
    EXPECT_EQ(spec.family, "sd2");
    EXPECT_EQ(outline(spec.unet.down),
              "320/1/5 320/1/5 | 640/1/10 640/1/10 | 1280/1/20 1280/1/20 | 1280/0/0 1280/0/0 | ");
    const TextEncoderSpec& text = spec.text_encoders.at(0);
    EXPECT_THAT(std::tuple(text.heads.value, text.layers, text.context_layers, text.pad_token.value),
                FieldsAre(16, layers, 23, 0));
  }
}

TEST_F(Architecture, OfSdxl) {
  const ModelSpec spec = open_file(single_file("sdxl")).spec;
  EXPECT_EQ(spec.family, "sdxl");
  EXPECT_EQ(outline(spec.unet.up),
            "1280/10/20 1280/10/20 1280/10/20 | 640/2/10 640/2/10 640/2/10 | 320/0/0 320/0/0 320/0/0 | ");
  EXPECT_THAT(std::tuple(spec.unet.context_width, spec.unet.pooled_width, spec.unet.size_features),
              FieldsAre(2048, 1280, 1536));
  EXPECT_EQ(spec.text_encoders.at(0).context_layers, 11);
  EXPECT_EQ(spec.text_encoders.at(1).context_layers, 31);
  expect_fact(spec.vae.latent_scale, 0.13025, Evidence::Convention);
  expect_fact(spec.native_size, 1024, Evidence::Convention);
  expect_fact(spec.zero_negative, true, Evidence::Convention);
}

TEST_F(Architecture, OfUnusualWidthsAndDepths) {
  const ModelSpec spec = open_file(single_file("small-odd")).spec;
  EXPECT_EQ(outline(spec.unet.down), "24/2/8 | 40/0/0 40/0/0 | 72/1/8 | ");
  EXPECT_THAT(spec.vae.up,
              ElementsAre(ElementsAre(56, 56), ElementsAre(40, 40), ElementsAre(24, 24), ElementsAre(24, 24)));
  expect_fact(spec.unet.norm_groups, 8, Evidence::Convention);
}

TEST_F(Architecture, OfADistilledModelWithNoMiddleAndGapsInItsNumbers) {
  seeded::TensorFile file = single_file("small-sd2");
  remove_tensors(file, "middle_block.");
  rename_tensors(file, "input_blocks.3.", "input_blocks.7.");
  rename_tensors(file, "input_blocks.2.", "input_blocks.3.");
  const ModelSpec spec = open_file(file).spec;
  EXPECT_EQ(outline(spec.unet.down), "64/1/1 | 128/1/2 | ");
  EXPECT_TRUE(spec.unet.middle.empty());
}

int64_t million_parameters_in_unet(const Checkpoint& checkpoint) {
  int64_t total = 0;
  for (const std::string& name : checkpoint.tensors->names()) {
    if (name.starts_with("unet.")) total += element_count(checkpoint.tensors->info(name).dims);
  }
  return total / 1'000'000;
}

TEST_F(Architecture, OfPrunedModelsIsTheSameInAFileAndAFolder) {
  const std::string xl_top = "320/0/0 320/0/0 320/0/0 | ";
  const std::string sd1_up = "1280/1/8 1280/1/8 | 640/1/8 640/1/8 | 320/1/8 320/1/8 | ";
  for (const auto& [model, middle, up, millions] :
       {std::tuple{"sdxl-ssd-1b", "1280/0/0 | ",
                   "1280/4/20 1280/4/20 1280/10/20 | 640/2/10 640/1/10 640/1/10 | " + xl_top, 1331},
        {"sdxl-vega", "1280/0/0 | ", "1280/2/20 1280/2/20 1280/2/20 | 640/1/10 640/1/10 640/1/10 | " + xl_top, 745},
        {"sd15-bk-sdm", "1280/1/8 1280/0/0 | ", "1280/0/0 1280/0/0 | " + sd1_up, 579},
        {"sd15-tiny", "| ", sd1_up, 323}}) {
    files_.add_folder(model, model);
    for (const Checkpoint& checkpoint : {open_file(single_file(model)), open(files_, model)}) {
      EXPECT_EQ(outline({checkpoint.spec.unet.middle}), middle);
      EXPECT_EQ(outline(checkpoint.spec.unet.up), up);
      EXPECT_EQ(million_parameters_in_unet(checkpoint), millions);
    }
  }
}

TEST_F(Architecture, OfTheRefiner) {
  for (const char* model : {"small-sdxl-refiner", "sdxl-refiner"}) {
    files_.add_folder(model, model);
    for (const ModelSpec& spec : {open_file(single_file(model)).spec, open(files_, model).spec}) {
      ASSERT_EQ(spec.text_encoders.size(), 1);
      const TextEncoderSpec& text = spec.text_encoders[0];
      EXPECT_THAT(std::tuple(spec.family, spec.unet.takes_aesthetic_score, spec.zero_negative.value, text.name,
                             text.pad_token.value, text.layers - text.context_layers, spec.vae.latent_scale.value),
                  FieldsAre("sdxl-refiner", true, false, "text_encoder_2", 0, 1, 0.13025));
    }
  }
}

TEST_F(Spelling, AConvertersMixOfNamesGivesTheFoldersTensors) {
  expect_weights_of("small-sd1-tiny", open_file(single_file("small-sd1-tiny")));
}

TEST_F(Spelling, OriginalNamesGiveTheFoldersTensors) {
  expect_weights_of("small-sdxl", open_file(single_file("small-sdxl")));
}

TEST_F(Spelling, ATransposedTensorCanBeReadInPieces) {
  const auto tensors = open_file(single_file("small-sdxl")).tensors;
  std::vector<std::byte> whole(64 * 64 * 2);
  std::vector<std::byte> piece(301);
  tensors->read("text_encoder_2.text_projection.weight", 0, whole);
  tensors->read("text_encoder_2.text_projection.weight", 1001, piece);
  EXPECT_TRUE(std::ranges::equal(piece, std::span(whole).subspan(1001, 301)));
}

TEST_F(Spelling, MergesAndTheirBaggage) {
  seeded::TensorFile file = single_file("small-sd1");
  rename_tensors(file, "text_model.", "");
  rename_tensors(file, "first_stage_model.", "vae.");
  rename_tensors(file, "attn_1.q.", "attn_1.to_q.");
  rename_tensors(file, "attn_1.k.", "attn_1.key.");
  rename_tensors(file, "attn_1.proj_out.", "attn_1.to_out.0.");
  add_zeros(file, "cond_stage_model.transformer.text_model.embeddings.position_ids", {1, 77}, DType::F32);
  add_zeros(file, "model_ema.diffusion_modelinput_blocks00weight", {64, 4, 3, 3});
  add_zeros(file, "model_ema.num_updates", {}, DType::I32);
  add_zeros(file, "alphas_cumprod", {1000}, DType::F64);
  add_zeros(file, "vae.loss.logvar", {});
  expect_weights_of("small-sd1", open_file(file));
}

TEST_F(Spelling, DiffusersNamesInASingleFile) {
  seeded::TensorFile file;
  for (auto& [path, part] : seeded::folder_weights("small-odd")) {
    for (formats::TensorToWrite& tensor : part.tensors) {
      tensor.name = path.substr(0, path.find('/')) + "." + tensor.name;
      file.tensors.push_back(tensor);
    }
  }
  rename_tensors(file, "decoder.mid_block.attentions.0.to_v", "decoder.mid_block.attentions.0.value");
  rename_tensors(file, "decoder.mid_block.attentions.0.to_out.0", "decoder.mid_block.attentions.0.proj_attn");
  rename_tensors(file, "encoder.mid_block.attentions.0.to_q", "encoder.mid_block.attentions.0.query");
  expect_weights_of("small-odd", open_file(file));
}

TEST_F(Spelling, TypesVaryWithinAFileAndMessagesUseItsNames) {
  seeded::TensorFile file = single_file("small-sd1", {.dtype = DType::F32});
  replace_tensor(file, kUNet + "out.2.bias", {4}, DType::F8E4M3);
  const auto tensors = open_file(file).tensors;
  EXPECT_EQ(tensors->info("unet.conv_out.bias").dtype, DType::F8E4M3);
  EXPECT_EQ(tensors->info("unet.conv_out.weight").dtype, DType::F32);
  EXPECT_EQ(tensors->describe("unet.conv_out.bias"), R"(dir/m.safetensors: tensor "model.diffusion_model.out.2.bias")");
}

TEST_F(Folder, ConfigsGiveWhatShapesCannot) {
  files_.add_folder("f", "small-sd1");
  files_.set("f/unet/config.json", "attention_head_dim", "[2, 3, 6]");
  files_.set("f/unet/config.json", "norm_num_groups", "16");
  files_.set("f/text_encoder/config.json", "hidden_act", "\"gelu\"");
  files_.set("f/text_encoder/config.json", "num_attention_heads", "4");
  files_.set("f/tokenizer/special_tokens_map.json", "pad_token", R"({"content": "!"})");
  files_.set("f/vae/config.json", "scaling_factor", "0.5");
  files_.set("f/scheduler/scheduler_config.json", "prediction_type", "\"v_prediction\"");
  const ModelSpec spec = open(files_, "f/").spec;
  EXPECT_EQ(outline(spec.unet.up), "96/0/0 96/0/0 | 96/1/3 96/1/3 | 64/1/2 64/1/2 | ");
  EXPECT_EQ(spec.unet.middle.at(0).heads, 6);
  expect_fact(spec.unet.norm_groups, 16, Evidence::Config);
  expect_fact(spec.text_encoders.at(0).activation, Activation::Gelu, Evidence::Config);
  expect_fact(spec.text_encoders.at(0).heads, 4, Evidence::Config);
  expect_fact(spec.text_encoders.at(0).pad_token, 0, Evidence::Config);
  expect_fact(spec.vae.latent_scale, 0.5, Evidence::Config);
  expect_fact(spec.prediction, Prediction::Velocity, Evidence::Config);
  expect_fact(spec.native_size, 64, Evidence::Config);
}

TEST_F(Folder, SchedulerReadsOnlyItsOwnSettings) {
  const std::string config = "f/scheduler/scheduler_config.json";
  const auto scheduler = [&] { return open(files_, "f").spec.scheduler.value(); };
  files_.add_folder("f", "small-sd1");
  files_.set(config, "use_karras_sigmas", "true");
  files_.set(config, "solver_order", "3");
  files_.set(config, "lambda_min_clipped", "-Infinity");
  EXPECT_THAT(scheduler(), FieldsAre(config, "PNDMScheduler", "leading", false, 1, false, false, false, "", false, 50));
  files_.set(config, "_class_name", "\"DPMSolverMultistepScheduler\"");
  EXPECT_THAT(scheduler(), FieldsAre(config, "DPMSolverMultistepScheduler", "linspace", false, 1, false, true, false,
                                     "solver_order is 3", false, 50));
  files_.set(config, "solver_order", "2");
  EXPECT_EQ(scheduler().unsupported, "");
  files_.set(config, "algorithm_type", "\"sde-dpmsolver++\"");
  EXPECT_TRUE(scheduler().stochastic);
  EXPECT_EQ(scheduler().unsupported, "");

  files_.set(config, "_class_name", "\"UniPCMultistepScheduler\"");
  files_.set(config, "solver_type", "\"midpoint\"");
  files_.set(config, "disable_corrector", "[]");
  EXPECT_THAT(scheduler(),
              FieldsAre(config, "UniPCMultistepScheduler", "linspace", false, 1, false, true, false, "", false, 50));
  files_.set(config, "solver_type", "\"bh1\"");
  EXPECT_EQ(scheduler().unsupported, R"(solver_type is "bh1")");

  files_.set(config, "_class_name", "\"LCMScheduler\"");
  files_.set(config, "original_inference_steps", "30");
  files_.set(config, "timestep_scaling", "10.0");
  EXPECT_THAT(scheduler(), FieldsAre(config, "LCMScheduler", "linspace", false, 1, false, false, false, "", false, 30));
}

TEST_F(Folder, TakesPlainWeightsBeforeFp16UnlessTheyWereNotFetched) {
  const auto dtype = [&] { return open(files_, "f").tensors->info("unet.conv_in.weight").dtype; };
  const std::string plain = "unet/diffusion_pytorch_model.safetensors";
  files_.add_folder("f", "small-sd1");
  files_.add("f/unet/diffusion_pytorch_model.fp16.safetensors", seeded::folder_weights("small-sd1").at(plain));
  files_.add("f/" + plain, seeded::folder_weights("small-sd1", {.dtype = DType::F32}).at(plain));
  EXPECT_EQ(dtype(), DType::F32);
  files_.add_text("f/" + plain, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_EQ(dtype(), DType::F16);
  files_.remove("f/" + plain);
  EXPECT_EQ(dtype(), DType::F16);
}

TEST_F(Folder, TakesAPickleOnlyWhereThereAreNoSafetensors) {
  const auto format = [&] { return read_weights(files_, "f/text_encoder")->format; };
  std::ifstream pickle(SFUMATO_TEST_DIR "/oracle/pickles/module.zip.pt", std::ios::binary);
  files_.add_folder("f", "small-sd1");
  files_.add_text("f/text_encoder/pytorch_model.fp16.bin", {std::istreambuf_iterator<char>(pickle), {}});
  EXPECT_EQ(format(), "safetensors");
  files_.add_text("f/text_encoder/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_EQ(format(), "pytorch");

  files_.add_text("f/text_encoder/pytorch_model.bin.index.json", R"({"weight_map": {"a": "pytorch_model.fp16.bin"}})");
  EXPECT_EQ(read_weights(files_, "f/text_encoder")->name, "f/text_encoder/pytorch_model.bin.index.json");
}

TEST_F(Folder, JoinsShards) {
  const std::string plain = "unet/diffusion_pytorch_model.safetensors";
  std::array<seeded::TensorFile, 2> shards;
  std::string members;
  const seeded::TensorFile whole = seeded::folder_weights("small-odd").at(plain);
  for (size_t i = 0; i < whole.tensors.size(); ++i) {
    shards[i % 2].tensors.push_back(whole.tensors[i]);
    members += fmt::format(R"({}"{}": "{}.safetensors")", i == 0 ? "" : ",", whole.tensors[i].name, i % 2);
  }
  files_.add_folder("f", "small-odd");
  files_.remove("f/" + plain);
  files_.add_text("f/unet/diffusion_pytorch_model.safetensors.index.fp16.json", R"({"weight_map": {)" + members + "}}");
  files_.add("f/unet/0.safetensors", shards[0]);
  EXPECT_THAT([&] { open(files_, "f"); }, Fails(Fault::Input, R"(the shard "1.safetensors", which is not in f/unet)"));
  files_.add("f/unet/1.safetensors", shards[1]);
  expect_weights_of("small-odd", open(files_, "f"));
}

TEST_F(Facts, PredictionComesFromTheMostTrustedSource) {
  seeded::TensorFile file = single_file("small-sdxl");
  expect_fact(open_file(file).spec.prediction, Prediction::Epsilon, Evidence::Convention);
  file.metadata["modelspec.predict_key"] = "v";
  expect_fact(open_file(file).spec.prediction, Prediction::Velocity, Evidence::Metadata);
  add_zeros(file, "v_pred", {0});
  expect_fact(open_file(file).spec.prediction, Prediction::Velocity, Evidence::Marker);
  files_.add_yaml("dir/m.yaml", {{"model.params.denoiser_config.params.scaling_config.target", "sgm.EpsScaling"}});
  expect_fact(open_file(file).spec.prediction, Prediction::Epsilon, Evidence::Sidecar);
  expect_fact(open_file(file, {.prediction = Prediction::Velocity}).spec.prediction, Prediction::Velocity,
              Evidence::Flag);
}

TEST_F(Facts, Sd2WaitsForTheProbe) {
  const ModelSpec pending = open_file(single_file("sd21")).spec;
  ASSERT_TRUE(pending.needs_probe());
  for (const auto& [output, prediction, size] :
       {std::tuple{-0.6F, Prediction::Velocity, 768}, {-0.4F, Prediction::Epsilon, 512}}) {
    ModelSpec spec = pending;
    settle_by_probe(spec, std::vector(256, output));
    expect_fact(spec.prediction, prediction, Evidence::Probe);
    expect_fact(spec.native_size, size, Evidence::Probe);
  }
}

TEST_F(Facts, ASidecarSettlesSd2) {
  files_.add_yaml("dir/m.yml", {{"name", "notes of another tool"}});
  EXPECT_TRUE(open_file(single_file("sd21")).spec.needs_probe());
  files_.add_yaml("dir/m.yaml", {{"model.params.linear_start", "0.001"}});
  const ModelSpec base = open(files_, kPath).spec;
  expect_fact(base.native_size, 512, Evidence::Sidecar);
  EXPECT_EQ(base.noise.value.beta_start, 0.001);
  files_.add_yaml("dir/m.yaml", {{"model.params.parameterization", "v"}});
  expect_fact(open(files_, kPath).spec.native_size, 768, Evidence::Sidecar);
  files_.add_yaml("dir/m.yaml", {{"model.params.unet_config.params.context_dim", "768"}});
  expect_refused(kPath, "dir/m.yaml is for a model with a context of width 768");
}

TEST_F(Facts, TurboIsKnownByNameMetadataOrLayout) {
  const auto preset_of = [&](const std::string& path) {
    files_.add(path, single_file("small-sdxl"));
    return open(files_, path).spec.preset;
  };
  expect_fact(preset_of("sd_xl_turbo_1.0_fp16.safetensors"), Preset::Turbo, Evidence::FileName);
  expect_fact(preset_of("hub/models--stabilityai--sdxl-turbo/snapshots/71/m.safetensors"), Preset::Turbo,
              Evidence::FileName);
  expect_fact(preset_of("turbo/turbofan.safetensors"), Preset::None, Evidence::Convention);

  seeded::TensorFile xl = single_file("sdxl");
  xl.metadata["modelspec.architecture"] = "stable-diffusion-xl-turbo-v1";
  expect_fact(open_file(xl).spec.native_size, 512, Evidence::Metadata);
  expect_fact(open_file(xl, {.preset = Preset::None}).spec.native_size, 1024, Evidence::Convention);

  seeded::TensorFile sd2 = single_file("sd21");
  rename_tensors(sd2, "cond_stage_model.", "conditioner.embedders.0.");
  const ModelSpec spec = open_file(sd2).spec;
  EXPECT_EQ(spec.family, "sd2");
  expect_fact(spec.preset, Preset::Turbo, Evidence::Marker);
  expect_fact(spec.prediction, Prediction::Epsilon, Evidence::Marker);

  files_.add_folder("f", "small-sdxl");
  files_.set("f/scheduler/scheduler_config.json", "timestep_spacing", "\"trailing\"");
  expect_fact(open(files_, "f").spec.preset, Preset::None, Evidence::Convention);
  expect_fact(open(files_, "f", {.preset = Preset::Turbo}).spec.native_size, 512, Evidence::Flag);
  files_.set("f/unet/config.json", "sample_size", "64");
  expect_fact(open(files_, "f").spec.preset, Preset::Turbo, Evidence::Config);
}

TEST_F(Facts, LightningAndLcmAreKnownByName) {
  for (const auto& [path, preset, steps] :
       {std::tuple{"sdxl_lightning_8step.safetensors", Preset::Lightning, 8},
        {"juggernautXL_v9Rdphoto2Lightning.safetensors", Preset::Lightning, 0},
        {"RealVis Lightning 6 Steps.safetensors", Preset::Lightning, 6},
        {"hub/models--ByteDance--SDXL-Lightning/snapshots/c9/m.safetensors", Preset::Lightning, 0},
        {"dreamshaper_8LCM.safetensors", Preset::Lcm, 0},
        {"lcm-2000steps.safetensors", Preset::Lcm, 0},
        {"photonLcm_4-step.safetensors", Preset::Lcm, 4},
        {"pixelCMYK_4step.safetensors", Preset::None, 0},
        {"lcm/lightningbolt.safetensors", Preset::None, 0}}) {
    files_.add(path, single_file("small-odd"));
    const ModelSpec spec = open(files_, path).spec;
    EXPECT_THAT(std::tuple(spec.preset.value, spec.preset_steps.value_or(0)), FieldsAre(preset, steps)) << path;
  }
  files_.add("sdxl_lightning_1step_x0.safetensors", single_file("small-odd"));
  expect_refused("sdxl_lightning_1step_x0.safetensors", "predicts the image itself (x0)");
}

TEST_F(Facts, LightningAndLcmAreKnownByMetadataOrLayout) {
  seeded::TensorFile file = single_file("small-sdxl");
  file.metadata["modelspec.title"] = "SDXL-Lightning";
  expect_fact(open_file(file).spec.preset, Preset::Lightning, Evidence::Metadata);

  const ModelSpec lcm = open_file(single_file("small-sd1-lcm")).spec;
  expect_fact(lcm.preset, Preset::Lcm, Evidence::Marker);
  EXPECT_EQ(lcm.unet.guidance_features, 16);

  files_.add_folder("f", "small-odd");
  files_.set("f/scheduler/scheduler_config.json", "_class_name", "\"LCMScheduler\"");
  expect_fact(open(files_, "f").spec.preset, Preset::Lcm, Evidence::Config);
}

TEST_F(Facts, ZeroTerminalSnrComesFromAnySource) {
  const auto expect_zero_snr = [](const Checkpoint& checkpoint, bool value, Evidence evidence) {
    const Fact<NoiseSchedule>& noise = checkpoint.spec.noise;
    expect_fact<bool>({noise.value.zero_terminal_snr, noise.reason}, value, evidence);
  };
  seeded::TensorFile file = single_file("small-odd");
  file.metadata["ss_zero_terminal_snr"] = "True";
  expect_zero_snr(open_file(file), false, Evidence::Convention);
  expect_zero_snr(open_file(file, {.zero_terminal_snr = true}), true, Evidence::Flag);
  file.metadata["ss_v_parameterization"] = "True";
  expect_zero_snr(open_file(file), true, Evidence::Metadata);
  add_zeros(file, "ztsnr", {0});
  expect_zero_snr(open_file(file), true, Evidence::Marker);
  expect_zero_snr(open_file(file, {.zero_terminal_snr = false}), false, Evidence::Flag);
  files_.add_yaml("dir/m.yaml", {{"model.params.rescale_betas_zero_snr", "True"}});
  expect_zero_snr(open_file(file), true, Evidence::Sidecar);

  files_.add_folder("f", "small-odd");
  files_.set("f/scheduler/scheduler_config.json", "rescale_betas_zero_snr", "true");
  expect_zero_snr(open(files_, "f"), true, Evidence::Config);
}

TEST_F(Parts, AModelWithoutASoundEncoderOpensAndSaysWhatItLacks) {
  EXPECT_THAT(open_file(single_file("small-odd")).spec.vae.down,
              ElementsAre(ElementsAre(24), ElementsAre(24), ElementsAre(40), ElementsAre(56)));
  for (const auto& [piece, message] :
       {std::pair{"first_stage_model.encoder.", "dir/m.safetensors has no VAE encoder"},
        {"encoder.down.1.downsample.conv.bias", "encoder.down.1.downsample.conv.bias\" is missing"}}) {
    seeded::TensorFile file = single_file("small-odd");
    remove_tensors(file, piece);
    const Checkpoint checkpoint = open_file(file);
    EXPECT_THAT([&] { checkpoint.require_encoder(); }, Fails(Fault::Input, message));
    EXPECT_EQ(checkpoint.tensors->find("vae.quant_conv.weight"), nullptr);
    EXPECT_THAT(describe(files_, kPath).details, ElementsAre(FieldsAre("vae_encoder", testing::StartsWith("none"))));
  }
}

TEST_F(Parts, MayAllBeGivenSeparately) {
  files_.add_folder("f", "small-sdxl");
  files_.add("whole", single_file("small-sdxl"));
  files_.add("other", single_file("small-sdxl", {.seed = 1}));
  for (const auto& [name, prefix] : {std::pair{"unet", "model.diffusion_model."},
                                     {"clip_l", "conditioner.embedders.0.transformer."},
                                     {"clip_g", "conditioner.embedders.1.model."},
                                     {"vae", "first_stage_model."}}) {
    seeded::TensorFile file = single_file("small-sdxl");
    std::erase_if(file.tensors, [&](const auto& tensor) { return !tensor.name.starts_with(prefix); });
    rename_tensors(file, prefix, "");
    files_.add(name, file);
  }
  const auto from = [](const char* unet, const char* first, const char* second, const char* vae) {
    return Overrides{.vae = vae, .unet = unet, .text_encoder = first, .text_encoder_2 = second};
  };
  expect_weights_of("small-sdxl", open(files_, "", from("unet", "clip_l", "clip_g", "vae")));
  expect_weights_of("small-sdxl", open(files_, "other", from("whole", "f", "whole", "f")));
  expect_weights_of("small-sdxl", open(files_, "other",
                                       from("f/unet", "f/text_encoder", "f/text_encoder_2/model.safetensors", "vae")));

  expect_refused("", "unet has no text encoder. Use a full checkpoint, or give one with --text-encoder",
                 {.unet = "unet"});
  expect_refused("whole", "the wrong way round", from("", "clip_g", "clip_l", ""));
  expect_refused("whole", "--unet: vae is a VAE, not a Stable Diffusion UNet", {.unet = "vae"});
  expect_refused("f", "--unet: clip_l is a text encoder", {.unet = "clip_l"});
  expect_refused("whole", "--text-encoder-2: vae is a VAE", {.text_encoder_2 = "vae"});
  files_.add("sd1", single_file("small-sd1"));
  expect_refused("whole", "--unet: sd1 is an sd1 UNet, but whole is an SDXL model", {.unet = "sd1"});
  expect_refused("sd1", "--text-encoder-2 does not apply", {.text_encoder_2 = "clip_g"});
  expect_refused("sd1", "takes a context of width 32, but its text encoders give 64", {.text_encoder = "clip_g"});
}

TEST_F(Parts, AnEncoderMayKeepOpenClipsProjectionAmongOtherNames) {
  const seeded::TensorFile whole = single_file("small-sdxl");
  seeded::TensorFile encoder = seeded::folder_weights("small-sdxl").at("text_encoder_2/model.safetensors");
  remove_tensors(encoder, "text_projection");
  encoder.tensors.push_back(*std::ranges::find_if(
      whole.tensors, [](const auto& tensor) { return tensor.name.ends_with("text_projection"); }));
  encoder.tensors.back().name = "text_projection";
  files_.add("clip_g", encoder);
  expect_weights_of("small-sdxl", open_file(whole, {.text_encoder_2 = "clip_g"}));
}

TEST_F(Parts, AUNetBringsItsOwnFactsToAFolder) {
  const std::string weights = "unet/diffusion_pytorch_model.safetensors";
  seeded::TensorFile unet = seeded::folder_weights("small-sdxl").at(weights);
  files_.add_folder("turbo", "small-sdxl");
  files_.add_text("turbo/" + weights, "never fetched, and so never opened");
  files_.add("sdxl_lightning_2step_unet.safetensors", unet);
  const ModelSpec lightning = open(files_, "turbo", {.unet = "sdxl_lightning_2step_unet.safetensors"}).spec;
  expect_fact(lightning.preset, Preset::Lightning, Evidence::FileName);
  expect_fact(lightning.prediction, Prediction::Epsilon, Evidence::Config);

  for (const char* marker : {"v_pred", "ztsnr"}) add_zeros(unet, marker, {0});
  files_.add("marked", unet);
  const ModelSpec marked = open(files_, "turbo", {.unet = "marked"}).spec;
  expect_fact(marked.preset, Preset::None, Evidence::Convention);
  expect_fact(marked.prediction, Prediction::Velocity, Evidence::Marker);
  EXPECT_TRUE(marked.noise.value.zero_terminal_snr);

  files_.add_folder("eps", "small-sd2");
  files_.add_folder("v", "small-sd2-v");
  expect_fact(open(files_, "eps", {.unet = "v"}).spec.prediction, Prediction::Velocity, Evidence::Config);
}

TEST_F(Facts, AnotherVaeReplacesTheModelsOwn) {
  seeded::TensorFile bare = single_file("small-odd");
  for (const char* part : {"cond_stage_model.", "model.diffusion_model."}) remove_tensors(bare, part);
  rename_tensors(bare, "first_stage_model.", "");
  files_.add("bare.safetensors", bare);
  files_.add("whole.safetensors", single_file("small-odd"));
  files_.add_folder("f", "small-odd");
  for (const char* vae :
       {"bare.safetensors", "whole.safetensors", "f", "f/vae", "f/vae/diffusion_pytorch_model.safetensors"}) {
    const Checkpoint checkpoint = open_file(single_file("small-sd1"), {.vae = vae});
    EXPECT_THAT(checkpoint.tensors->info("vae.decoder.conv_in.bias").dims, ElementsAre(56)) << vae;
  }
  seeded::TensorFile xl = single_file("small-sdxl");
  remove_tensors(xl, "first_stage_model.");
  expect_fact(open_file(xl, {.vae = "bare.safetensors"}).spec.vae.latent_scale, 0.13025, Evidence::Convention);
}

}  // namespace
}  // namespace sfumato::checkpoint
