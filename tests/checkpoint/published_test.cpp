// Against the tensor lists and configs of published models, where a copy of them is beside the checkout.

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "fixture.h"

namespace sfumato::checkpoint {
namespace {

const std::filesystem::path kData = SFUMATO_TEST_DIR "/../../shared/data";

class Published : public CheckpointTest {
 protected:
  /// Lists' names, each with its prefix in a single file.
  using Lists = std::vector<std::pair<std::string, std::string>>;

  void SetUp() override {
    if (!std::filesystem::exists(kData)) GTEST_SKIP() << "../shared/data is not present";
  }

  static seeded::TensorFile listed(const Lists& lists) {
    seeded::TensorFile file;
    for (const auto& [list, prefix] : lists) {
      std::ifstream lines(kData / "tensor-lists" / (list + ".txt"));
      for (std::string name, shape; lines >> name >> shape;) {
        std::istringstream numbers(shape);
        Dims dims;
        char separator = 0;
        for (int64_t extent = 0; numbers >> separator >> extent;) dims.push_back(extent < 0 ? 4 : extent);
        test::add_zeros(file, prefix + name, dims);
      }
    }
    return file;
  }

  static std::set<std::string> outline(const seeded::TensorFile& file) {
    std::set<std::string> lines;
    for (const auto& tensor : file.tensors) lines.insert(tensor.name + to_string(tensor.info.dims));
    return lines;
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
       {std::tuple{"UNET-v1-Inpainting", kUNet.c_str(), "an inpainting model", "sd1"},
        {"UNET-v2-Inpainting", kUNet.c_str(), "an inpainting model", "sd2"},
        {"UNET-v1-Pix2Pix", kUNet.c_str(), "InstructPix2Pix", "sd1"},
        {"UNET-v2-Depth", kUNet.c_str(), "depth-to-image", "sd2"},
        {"ControlNet-v1-SD", "control_model.", "is a ControlNet", "sd1"},
        {"ControlNet-v1-SD", "", "is a ControlNet", "sd1"},
        {"LoRA-v1-UNET", "", "is a LoRA", "sd1"},
        {"LoRA-v1A-UNET", "", "is a LoRA", "sd1"},
        {"LoRA-v1A-CLIP", "", "is a LoRA", ""}}) {
    EXPECT_EQ(expect_refused(listed({{list, prefix}}), message).family, family) << list;
  }
  const Description refiner = expect_refused(
      listed({{"UNET-XL-Refiner", kUNet}, kVae, {"CLIP-XL-SD", "conditioner.embedders.0.model."}}), "the SDXL refiner");
  EXPECT_EQ(refiner.family, "sdxl-refiner");
  EXPECT_EQ(refiner.parts.at(0).parameters, 2'259'526'660);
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
