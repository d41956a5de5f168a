// LoRAs on their way to a device, and the pictures that they give.

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "adapters/match.h"
#include "adapters/mixture.h"
#include "api/bench.h"
#include "api/inspect.h"
#include "api/verify.h"
#include "devices/cpu/cpu_device.h"
#include "seeded_lora.h"
#include "support/fails.h"
#include "support/pictures.h"
#include "support/psnr.h"
#include "support/seeded_files.h"
#include "support/temp_folder.h"
#include "weights/store.h"

namespace sfumato::adapters {
namespace {

using test::Fails;
using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using Pixels = std::vector<uint8_t>;

/// Notes which of a model's tensors are read.
struct Watched final : TensorSource {
  explicit Watched(const TensorSource& watched) : source(watched) {}
  const TensorInfo* find(std::string_view name) const override { return source.find(name); }
  void read(std::string_view name, uint64_t offset, std::span<std::byte> out) const override {
    were_read.emplace(name);
    source.read(name, offset, out);
  }

  const TensorSource& source;
  mutable std::set<std::string> were_read;
};

TEST(Recipes, AddDeltasInEveryLayoutAndRunAgainOnlyIfTouched) {
  test::SeededFiles files;
  files.add("model", seeded::single_file("small-sd1"));
  files.add("lora", seeded::lora("small-sd1", "locon"));
  const checkpoint::Checkpoint model = checkpoint::open(files, "model");
  Mixture mixture;
  mixture.ingredients = {{std::make_shared<Match>(match(open_adapter(files, "lora"), model)), 0.8, 0.8}};

  const std::string attention = "unet.mid_block.attentions.0.transformer_blocks.0.attn1.";
  const std::vector<std::string> stacked{attention + "to_q.weight", attention + "to_k.weight"};
  const std::string text = "text_encoder.encoder.layers.0.mlp.fc1.weight";
  const std::vector<WeightRecipe> recipes{
      {stacked, 192, 96, DType::F16, 20},
      {.tensors = stacked, .rows = 30, .columns = 40, .dtype = DType::F32, .cut = {{81, 7, 96}}},
      {.tensors = {"unet.mid_block.resnets.0.conv2.weight"},
       .rows = 96,
       .columns = 864,
       .dtype = DType::F32,
       .taps = 9},
      {{text}, 128, 32, DType::BF16},
      {{"unet.conv_in.bias"}, 1, 64}};
  SerialWorkers workers;
  const auto device = devices::open_cpu(workers);
  const auto contents = [&](weights::Store& store) {
    store.request(recipes);
    while (!store.advance()) continue;
    std::vector<std::vector<std::byte>> all;
    for (const runtime::BufferView& view : store.find(recipes)) {
      device->download(view, all.emplace_back(view.size));
      device->wait();
    }
    return all;
  };
  const auto expected = [&] {
    const MergedTensors merged(*model.tensors, mixture);
    weights::Store store(*device, merged, workers);
    return contents(store);
  };

  const Watched watched(*model.tensors);
  weights::Store store(*device, watched, workers, &mixture);
  const auto first = contents(store);
  EXPECT_TRUE(first == expected());
  EXPECT_FALSE(store.refresh());

  watched.were_read.clear();
  mixture.ingredients[0].text_scale = 0;
  EXPECT_TRUE(store.refresh());
  const auto second = contents(store);
  EXPECT_TRUE(second == expected() && second != first);
  EXPECT_THAT(watched.were_read, ElementsAre(text));
}

class Switching : public testing::Test {
 protected:
  std::string lora(const std::string& kind, const std::string& model = "small-sd1", uint64_t seed = 0) const {
    const std::string path = folder_ / (kind + ".safetensors");
    seeded::write(seeded::lora(model, kind, {.seed = seed}), path);
    return path;
  }

  api::Listener listener() {
    return {.message = [this](const api::Message& message) { said_.push_back(message.text); }};
  }

  Pixels draw(api::Session& session, std::vector<pipeline::Lora> loras, const std::string& tags = "") {
    api::Request request = picture_.request;
    request.prompt += tags;
    request.loras = std::move(loras);
    request.lora_folder = folder_.path();
    Pixels pixels;
    report_ = session.generate(request, [&](const api::Image& image, const api::Settings&) { pixels = image.rgb; });
    return pixels;
  }

  test::TempFolder folder_;
  test::Picture picture_{"sd1-several", "loras"};
  api::Report report_;
  std::vector<std::string> said_;
};

TEST_F(Switching, PicturesAreThoseOfDiffusersAndLycoris) {
  const auto check = [](const std::string& name, const std::vector<pipeline::Lora>& loras, DType weights) {
    test::Picture picture(name, "loras");
    picture.request.loras = loras;
    picture.options.weights = weights;
    const double decibels = picture.psnr();
    EXPECT_GE(decibels, weights == DType::F32 ? 50 : 40) << name << " in " << name_of(weights);
    RecordProperty(name + " " + std::string(name_of(weights)), std::to_string(decibels));
  };
  for (const DType weights : {DType::F32, DType::F16}) {
    check("sd1-several", {{lora("kohya"), 0.8}, {lora("peft"), -0.5}}, weights);
    check("sd1-lokr", {{lora("lokr")}}, weights);
    check("sd1-delta", {{lora("delta")}}, weights);
  }
  check("sdxl", {{lora("kohya", "small-sdxl"), 0.7}}, DType::F32);
  EXPECT_LT(picture_.psnr(), 25) << "with no LoRA";
}

TEST_F(Switching, CompilesNothingAndLeavesNoTrace) {
  api::Session session(picture_.options, listener());
  const Pixels plain = draw(session, {});
  const int kernels = report_.kernels_compiled + report_.kernels_cached;
  const std::string kohya = lora("kohya");
  const std::string peft = lora("peft");

  const Pixels both = draw(session, {{kohya, 0.8}, {peft, -0.5}});
  EXPECT_GE(test::psnr(both, picture_.expected), 40);
  EXPECT_THAT(said_, Contains(kohya + " at 0.8: LoRA of rank 4, with 306 of 306 tensors matched."));
  EXPECT_TRUE(draw(session, {}) == plain);
  EXPECT_TRUE(draw(session, {}, "<lora:peft:-0.5><lora:kohya:0.8>") == both);
  EXPECT_THAT(report_.settings.loras, ElementsAre(FieldsAre("kohya", kohya, 0.8, 0.8, true, 306, testing::IsEmpty()),
                                                  testing::Field(&pipeline::LoraReport::name, "peft")));
  EXPECT_TRUE(draw(session, {{peft, -0.5}, {kohya, 0.8}}, "<lora:kohya:0.8><lora:peft:3>") == both);
  EXPECT_THAT(said_, Contains(HasSubstr("but --lora gives that LoRA a scale of -0.5, which is used")));
  EXPECT_TRUE(draw(session, {{lora("loha"), 0}}) == plain);

  const Pixels on_text = draw(session, {{kohya, 0, 1}});
  EXPECT_FALSE(on_text == plain);
  EXPECT_TRUE(draw(session, {}, "<lora:kohya:1:0>") == on_text);
  // Another file of the same size.
  lora("kohya", "small-sd1", 1);
  EXPECT_FALSE(draw(session, {{kohya, 0, 1}}) == on_text);
  EXPECT_EQ(report_.kernels_compiled + report_.kernels_cached, kernels);
}

TEST_F(Switching, ThatFailsOrIsCancelledLeavesNothingHalfMerged) {
  // It is asked before each piece of a weight is loaded.
  bool is_loading = false;
  int asked = 0;
  int patience = -1;
  picture_.options.device.threads = 1;
  api::Session session(
      picture_.options,
      {.progress = [&](const api::Progress& progress) { is_loading = progress.phase == api::Phase::Load; },
       .cancelled = [&] { return is_loading && asked++ == patience; }});
  const Pixels plain = draw(session, {});
  const std::string kohya = lora("kohya");
  asked = 0;
  const Pixels merged = draw(session, {{kohya}});
  const int nearly_all = asked - 20;

  for (const bool comes_back : {true, false}) {
    draw(session, {});
    asked = 0;
    patience = nearly_all;
    EXPECT_THAT([&] { draw(session, {{kohya}}); }, Fails(Fault::Interrupted, ""));
    patience = -1;
    EXPECT_TRUE(comes_back ? draw(session, {{kohya}}) == merged : draw(session, {}) == plain);
  }

  seeded::TensorFile huge = seeded::lora("small-sd1", "kohya");
  huge.tensors.back().produce = [alpha = 1e9F](const formats::Sink& sink) {
    sink(std::as_bytes(std::span(&alpha, 1)));
  };
  seeded::write(huge, folder_ / "huge.safetensors");
  EXPECT_THAT([&] { draw(session, {}, "<lora:huge>"); }, Fails(Fault::Input, "overflows f16 once its LoRAs are added"));
  EXPECT_TRUE(draw(session, {}) == plain);
  EXPECT_THAT([&] { draw(session, {{kohya, NAN}}); }, Fails(Fault::Input, "must be from -100 to 100"));
  EXPECT_THAT([&] { draw(session, {65, {kohya}}); }, Fails(Fault::Input, "Use at most 64"));
}

TEST_F(Switching, StreamedWeightsHaveTheSameBits) {
  const std::vector<pipeline::Lora> loras{{lora("locon")}};
  api::Session roomy(picture_.options);
  picture_.options.max_memory = uint64_t{192 + 7} << 20;
  api::Session tight(picture_.options, listener());
  EXPECT_TRUE(draw(tight, loras) == draw(roomy, loras));
  EXPECT_THAT(said_, Contains(HasSubstr("of the UNet is read as each step needs it")));
}

TEST_F(Switching, IsKnownToInspectVerifyAndBench) {
  const auto description = std::get<api::Description>(api::inspect(lora("loha")));
  EXPECT_EQ(description.kind, checkpoint::Kind::Lora);
  EXPECT_THAT(description.details, Contains(FieldsAre("method", "DoRA, LoHa")));

  api::Session session(picture_.options);
  api::Request request{.prompt = "a", .width = 16, .height = 16, .steps = 1};
  EXPECT_FALSE(api::bench(session, request, false).lora_switch_seconds);
  request.loras = {{lora("locon")}};
  EXPECT_GT(api::bench(session, request, false).lora_switch_seconds, 0);
  EXPECT_TRUE(api::verify(session, request).passed());
}

}  // namespace
}  // namespace sfumato::adapters
