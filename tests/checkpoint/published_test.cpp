// Against the tensor lists and configs of published models, where a copy of them is beside the checkout.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "fixture.h"
#include "support/tensor_lists.h"

namespace sfumato::checkpoint {
namespace {

using test::listed;
using Lists = test::TensorLists;

const std::filesystem::path& kData = test::kPublishedData;

class Published : public CheckpointTest {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kData)) GTEST_SKIP() << "../shared/data is not present";
  }

  static std::set<std::string> outline(const seeded::TensorFile& file) {
    std::set<std::string> lines;
    for (const auto& tensor : file.tensors) lines.insert(tensor.name + to_string(tensor.info.dims));
    return lines;
  }

  static int64_t count(const TensorSource& tensors, std::string_view prefix) {
    return std::ranges::count_if(tensors.names(), [&](const std::string& name) { return name.starts_with(prefix); });
  }

  void add_with_published_configs(const std::string& model) {
    files_.add_folder(model, model);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(kData / "configs" / model)) {
      if (!entry.is_regular_file()) continue;
      files_.add_text(entry.path().lexically_relative(kData / "configs").generic_string(),
                      (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str());
    }
  }

  static inline const Lists::value_type kVae{"VAE-v1-SD", "first_stage_model."};
  static inline const Lists::value_type kClipL{"CLIP-v1-SD", "cond_stage_model.transformer.text_model."};
};

TEST_F(Published, FullSizeSeededFilesHaveTheirNamesAndShapes) {
  EXPECT_EQ(outline(seeded::single_file("sd15")), outline(listed({{"UNET-v1-SD", kUNet}, kVae, kClipL})));
  EXPECT_EQ(outline(seeded::single_file("sd21")),
            outline(listed({{"UNET-v2-SD", kUNet}, kVae, {"CLIP-v2-SD", "cond_stage_model.model."}})));
  EXPECT_EQ(outline(seeded::single_file("sdxl")),
            outline(listed({{"UNET-XL-SD", kUNet},
                            kVae,
                            {"CLIP-v1-SD", "conditioner.embedders.0.transformer.text_model."},
                            {"CLIP-XL-SD", "conditioner.embedders.1.model."}})));
}

TEST_F(Published, FilesWithEmaWeightsOrAShortTextEncoderOpen) {
  const auto with_ema = listed({{"UNET-v1-SD", kUNet}, {"UNET-v1-EMA", "model_ema.diffusion_model"}, kVae, kClipL});
  EXPECT_EQ(open_file(with_ema).spec.family, "sd1");
  const auto waifu = listed({{"UNET-v2-SD", kUNet}, kVae, {"CLIP-v2-WD", "cond_stage_model.model."}});
  EXPECT_EQ(open_file(waifu).spec.text_encoders.at(0).context_layers, 23);
}

TEST_F(Published, OtherFilesAreRefusedByName) {
  for (const auto& [list, prefix, message, family] :
       {std::tuple{"UNET-v1-Pix2Pix", kUNet.c_str(), "InstructPix2Pix", "sd1"},
        {"UNET-v2-Depth", kUNet.c_str(), "depth-to-image", "sd2"},
        {"ControlNet-v1-SD", "control_model.", "is a ControlNet", "sd1"},
        {"ControlNet-v1-SD", "", "is a ControlNet", "sd1"},
        {"LoRA-v1-UNET", "", "is a LoRA", "sd1"},
        {"LoRA-v1A-UNET", "", "is a LoRA", "sd1"},
        {"LoRA-v1A-CLIP", "", "is a LoRA", ""}}) {
    EXPECT_EQ(expect_refused(listed({{list, prefix}}), message).family, family) << list;
  }
}

TEST_F(Published, InpaintingModelsOpenWithEveryTensor) {
  const auto sd1 = listed({{"UNET-v1-Inpainting", kUNet}, kVae, kClipL});
  const auto sd2 = listed({{"UNET-v2-Inpainting", kUNet}, kVae, {"CLIP-v2-SD", "cond_stage_model.model."}});
  EXPECT_EQ(outline(seeded::single_file("sd15-inpaint")), outline(sd1));
  for (const auto& [file, family] : {std::pair{&sd1, "sd1"}, {&sd2, "sd2"}}) {
    const Checkpoint model = open_file(*file);
    EXPECT_THAT(std::tuple(model.spec.family, model.spec.unet.inpaints(), model.spec.needs_probe(),
                           model.spec.native_size.value, count(*model.tensors, "unet."), count(*model.tensors, "vae.")),
                testing::FieldsAre(family, true, false, 512, 686, 248));
  }
  add_with_published_configs("sd15-inpaint");
  EXPECT_TRUE(open(files_, "sd15-inpaint").spec.unet.inpaints());
  EXPECT_THAT(describe(files_, kPath).details, testing::ElementsAre(testing::Field(&Detail::name, "inpainting")));
}

TEST_F(Published, TheRefinerOpensWithEveryTensor) {
  const auto file = listed({{"UNET-XL-Refiner", kUNet}, kVae, {"CLIP-XL-SD", "conditioner.embedders.0.model."}});
  EXPECT_EQ(outline(seeded::single_file("sdxl-refiner")), outline(file));
  add_with_published_configs("sdxl-refiner");
  for (const Checkpoint& model : {open_file(file), open(files_, "sdxl-refiner")}) {
    const UNetSpec& unet = model.spec.unet;
    EXPECT_THAT(std::tuple(model.spec.family, unet.pooled_width, unet.size_features, unet.middle.at(0).depth,
                           unet.middle.at(0).heads, model.spec.native_size.value, count(*model.tensors, "unet."),
                           count(*model.tensors, "text_encoder_2.")),
                testing::FieldsAre("sdxl-refiner", 1280, 1280, 4, 24, 1024, 1220, 517));
  }
  const Description description = describe(files_, kPath);
  EXPECT_EQ(description.parts.at(0).parameters, 2'259'526'660);
  EXPECT_EQ(description.parts.at(1).name, "text_encoder_2");
}

TEST_F(Published, TheControlNetOpensWithEveryTensor) {
  EXPECT_EQ(outline(seeded::single_file("sd15-controlnet")), outline(listed({{"ControlNet-v1-SD", "control_model."}})));
  const ModelSpec model = open_file(listed({{"UNET-v1-Inpainting", kUNet}, kVae, kClipL})).spec;
  for (const Lists& lists : {Lists{{"ControlNet-v1-SD", "control_model."}}, Lists{{"ControlNet-v1-SD", ""}},
                             // The first to be published came inside a whole model.
                             Lists{{"ControlNet-v1-SD", "control_model."}, {"UNET-v1-SD", kUNet}, kVae, kClipL}}) {
    files_.add("control", listed(lists));
    const ControlNet control = open_controlnet(files_, "control", model);
    EXPECT_EQ(count(*control.tensors, "controlnet."), 340);
    EXPECT_EQ(control.spec.copy.middle.at(0).heads, 8);
  }
}

TEST_F(Published, ConfigsAreHonoured) {
  for (const auto& [model, size, prediction, heads, pad, scheduler] :
       {std::tuple{"sd15", 512, Prediction::Epsilon, 8, 49407, "PNDMScheduler"},
        {"sd21", 768, Prediction::Velocity, 20, 0, "DDIMScheduler"},
        {"sdxl", 1024, Prediction::Epsilon, 20, 0, "EulerAncestralDiscreteScheduler"}}) {
    add_with_published_configs(model);
    const ModelSpec spec = open(files_, model).spec;
    EXPECT_THAT(std::tuple(spec.native_size.value, spec.prediction.value, spec.unet.middle.at(0).heads,
                           spec.text_encoders.back().pad_token.value, spec.scheduler->class_name,
                           spec.scheduler->unsupported, spec.preset.value),
                testing::FieldsAre(size, prediction, heads, pad, scheduler, "", Preset::None));
  }
}

}  // namespace
}  // namespace sfumato::checkpoint
