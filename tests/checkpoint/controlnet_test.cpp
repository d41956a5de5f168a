#include "fixture.h"

namespace sfumato::checkpoint {
namespace {

using namespace test;
using seeded::single_file;
using testing::ElementsAre;
using testing::FieldsAre;

class ControlNets : public CheckpointTest {
 protected:
  ModelSpec spec_of(const char* model) { return open_file(single_file(model)).spec; }

  void expect_unusable(const std::string& path, const char* model, const std::string& message) {
    const ModelSpec spec = spec_of(model);
    EXPECT_THAT([&] { open_controlnet(files_, path, spec); }, Fails(Fault::Input, message));
  }
  void expect_unusable(seeded::TensorFile file, const std::string& message) {
    files_.add("c", std::move(file));
    expect_unusable("c", "small-sd1", message);
  }
};

TEST_F(ControlNets, HaveTheSameTensorsUnderEveryNaming) {
  const char* name = "small-sdxl-controlnet";
  const ModelSpec model = spec_of("small-sdxl");
  seeded::TensorFile original = single_file(name);
  files_.add("original", original);
  rename_tensors(original, "control_model.", "");
  files_.add("bare", original);
  files_.add("diffusers", seeded::folder_weights(name).begin()->second);
  files_.add_folder("f", name);

  const ControlNet expected = open_controlnet(files_, "f", model, "second");
  const std::vector<std::string> names = expected.tensors->names();
  EXPECT_EQ(names.size(), original.tensors.size());
  for (const char* path : {"original", "bare", "diffusers", "f/diffusion_pytorch_model.safetensors"}) {
    const ControlNet control = open_controlnet(files_, path, model, "second");
    ASSERT_EQ(control.tensors->names(), names) << path;
    for (const char* tensor : {"controlnet_cond_embedding.blocks.4.bias", "controlnet_down_blocks.4.bias"}) {
      const std::string full = std::string("second.") + tensor;
      EXPECT_EQ(control.tensors->read_floats(full), expected.tensors->read_floats(full)) << path;
    }
  }
}

TEST_F(ControlNets, SuitPrunedAndInpaintingModelsOfTheirFamily) {
  files_.add("c", single_file("sdxl-controlnet"));
  EXPECT_THAT(open_controlnet(files_, "c", spec_of("sdxl-ssd-1b")).spec.copy.skip_widths(),
              ElementsAre(320, 320, 320, 320, 640, 640, 640, 1280, 1280));
  files_.add("c", single_file("small-sd1-controlnet"));
  EXPECT_EQ(open_controlnet(files_, "c", spec_of("small-sd1-inpaint")).spec.hint_halvings, 3);
}

TEST_F(ControlNets, ForAnotherModelAreRefusedWithTheCause) {
  files_.add("c", single_file("small-sd1-controlnet"));
  expect_unusable("c", "small-sdxl", "c is a ControlNet for sd1 models, but this model is sdxl");
  expect_unusable("c", "small-sd2", "c is a ControlNet for sd1 models, but this model is sd2");
  expect_unusable("c", "small-odd", "its context's width is 32, but the model's is 44");
  expect_unusable("c", "small-sd1-tiny", "is 64, 64, 64, 96, 96, 96 and 96, but the model's is 64, 64, 64, 96 and 96");
  files_.add("c", single_file("small-sdxl-controlnet-pruned"));
  expect_unusable("c", "small-sdxl-refiner", "for sdxl models, but this model is sdxl-refiner");
}

TEST_F(ControlNets, OfOtherKindsAreRefusedByName) {
  for (const auto& [mark, message] : {std::pair{"lora_controlnet", "c is a Control-LoRA, which is not supported yet"},
                                      {"control_add_embedding.linear_1.bias", "is a union ControlNet"},
                                      {"difference", "is a difference ControlNet"}}) {
    seeded::TensorFile file = single_file("small-sd1-controlnet");
    add_zeros(file, mark, {0});
    expect_unusable(file, message);
    EXPECT_THAT(describe(files_, "c").details, ElementsAre(FieldsAre("cannot_control", testing::HasSubstr(message))));
  }
  for (const auto& [tensor, message] :
       {std::pair{"body.0.block1.weight", "is a T2I-Adapter"},
        {"adapter.body.0.resnets.0.block1.bias", "is a T2I-Adapter"},
        {"lllite_unet_input_blocks_4_1.down.0.weight", "is a ControlNet-LLLite"},
        {"ip_adapter.1.to_k_ip.weight", "is an IP-Adapter, not a ControlNet"},
        {"double_blocks.0.img_attn.qkv.weight", "is for a FLUX model"},
        {"lora_unet_conv_in.lora_down.weight", "not a ControlNet. Give it to --lora"}}) {
    seeded::TensorFile file;
    add_zeros(file, tensor, {4, 4});
    expect_unusable(file, message);
  }
  expect_unusable(single_file("small-sd1"), "is a checkpoint or a UNet, not a ControlNet");
  files_.add_folder("f", "small-odd");
  expect_unusable("f", "small-sd1", "f is a whole model's folder");
  expect_unusable("absent", "small-sd1", "--controlnet: absent does not exist");
}

TEST_F(ControlNets, ThatNeedMoreThanTheirWeightsAreRefused) {
  const seeded::TensorFile whole = single_file("small-sd1-controlnet");
  files_.add("control_v11e_sd15_shuffle.pth", whole);
  expect_unusable("control_v11e_sd15_shuffle.pth", "small-sd1", "global pooling");
  files_.add("pooled.pth", whole);
  files_.add_yaml("pooled.yaml", {{"model.params.global_average_pooling", "True"}});
  expect_unusable("pooled.pth", "small-sd1", "global pooling");
  for (const auto& [key, value, message] : {std::tuple{"global_pool_conditions", "true", "global pooling"},
                                            {"controlnet_conditioning_channel_order", "\"bgr\"", "is \"bgr\""},
                                            {"act_fn", "\"gelu\"", "act_fn is \"gelu\""}}) {
    files_.add_folder("f", "small-sd1-controlnet");
    files_.set("f/config.json", key, value);
    expect_unusable("f", "small-sd1", message);
  }
  seeded::TensorFile file = whole;
  replace_tensor(file, "control_model.input_hint_block.0.weight", {8, 4, 3, 3});
  expect_unusable(file, "whose hint has 4 channels");
}

TEST_F(ControlNets, NeverLeaveOutATensor) {
  for (const char* piece : {"zero_convs.3.0.weight", "input_hint_block.6.bias", "middle_block_out.0.bias"}) {
    seeded::TensorFile file = single_file("small-sd1-controlnet");
    remove_tensors(file, piece);
    expect_unusable(file, fmt::format("tensor \"control_model.{}\" is missing", piece));
  }
  seeded::TensorFile file = single_file("small-sd1-controlnet");
  add_zeros(file, "control_model.zero_convs.6.0.bias", {96});
  expect_unusable(file, "zero_convs.6.0.bias\" has no place");
}

TEST_F(ControlNets, AreDescribed) {
  files_.add_folder("f", "small-sdxl-controlnet-pruned");
  const Description description = expect_refused("f", "Give -m a full checkpoint, and this file to --controlnet");
  EXPECT_THAT(std::tuple(description.kind, description.format, description.family, description.details),
              FieldsAre(Kind::ControlNet, "diffusers", "sdxl", ElementsAre(FieldsAre("residuals", "7"))));
}

}  // namespace
}  // namespace sfumato::checkpoint
