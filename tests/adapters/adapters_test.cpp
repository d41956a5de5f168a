#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "adapters/description.h"
#include "adapters/folder.h"
#include "adapters/low_rank.h"
#include "adapters/match.h"
#include "adapters/mixture.h"
#include "adapters/pattern.h"
#include "adapters/tags.h"
#include "seeded_lora.h"
#include "support/fails.h"
#include "support/tensor_lists.h"

namespace sfumato::adapters {
namespace {

using test::Fails;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kQuery = "down_blocks.0.attentions.0.transformer_blocks.0.attn1.to_q";
const std::string kKohyaQuery = "lora_unet_down_blocks_0_attentions_0_transformer_blocks_0_attn1_to_q";

/// Every element is `value`.
void add_filled(seeded::TensorFile& file, std::string name, const Dims& dims, float value) {
  file.tensors.push_back({std::move(name), {DType::F32, dims}, [=](const formats::Sink& sink) {
                            sink(std::as_bytes(std::span<const float>(std::vector(element_count(dims), value))));
                          }});
}

/// Of rank 2, for a square layer. Their product is 2 everywhere.
seeded::TensorFile pair_of_ones(const std::string& down, const std::string& up, int64_t width = 64) {
  seeded::TensorFile file;
  add_filled(file, down, {2, width}, 1);
  add_filled(file, up, {width, 2}, 1);
  return file;
}

seeded::TensorFile kohya_pair() {
  return pair_of_ones(kKohyaQuery + ".lora_down.weight", kKohyaQuery + ".lora_up.weight");
}

class Adapters : public testing::Test {
 protected:
  checkpoint::Checkpoint model(const std::string& name) {
    files_.add(name, seeded::single_file(name));
    return checkpoint::open(files_, name);
  }

  std::shared_ptr<const Match> matched(seeded::TensorFile lora, const std::string& name = "small-sd1") {
    files_.add("a.safetensors", std::move(lora));
    return std::make_shared<Match>(match(open_adapter(files_, "a.safetensors"), model(name)));
  }

  static Mixture alone(std::shared_ptr<const Match> match, double scale = 1, int64_t max_rank = 0) {
    Mixture mixture;
    mixture.ingredients = {{std::move(match), scale, scale, max_rank}};
    return mixture;
  }

  static std::vector<float> change_of(const Mixture& mixture, const std::string& tensor) {
    const TensorInfo* info = mixture.ingredients[0].match->model->find(tensor);
    std::vector<float> values(info != nullptr ? element_count(info->dims) : 0);
    mixture.load(tensor)->add_to(0, values);
    return values;
  }

  /// What tests/oracle/loras.py measures.
  static std::vector<double> responses(const Mixture& mixture) {
    const auto wave = [](size_t index, double step) { return std::cos(static_cast<double>(index * index) * step); };
    const TensorSource& tensors = *mixture.ingredients[0].match->model;
    std::map<std::string, double> by_layer;
    for (const std::string& name : tensors.names()) {
      const Dims& dims = tensors.info(name).dims;
      if (dims.size() < 2 || name.starts_with("vae.") || name.find(".embeddings.") != std::string::npos) continue;
      const std::string layer = name.substr(0, name.rfind('.'));
      const std::vector<float> weight = change_of(mixture, name);
      const std::vector<float> bias = change_of(mixture, layer + ".bias");
      std::vector<double> input(weight.size() / dims[0]);
      for (size_t column = 0; column < input.size(); ++column) input[column] = wave(column, 0.7);
      for (int64_t row = 0; row < dims[0]; ++row) {
        by_layer[layer] += wave(row, 1.3) * std::inner_product(input.begin(), input.end(), &weight[row * input.size()],
                                                               bias.empty() ? 0.0 : bias[row]);
      }
    }
    std::vector<double> values;
    values.reserve(by_layer.size());
    for (const auto& [layer, value] : by_layer) values.push_back(value);
    return values;
  }

  test::SeededFiles files_;
};

TEST_F(Adapters, ChangeEveryLayerAsPeftAndLycorisDo) {
  std::ifstream lines(SFUMATO_TEST_DIR "/oracle/loras/changes.txt");
  int cases = 0;
  for (std::string line, name, kind; std::getline(lines, line); ++cases) {
    std::istringstream words(line);
    words >> name >> kind;
    SCOPED_TRACE(testing::Message() << name << " " << kind);
    const auto lora = matched(seeded::lora(name, kind), name);
    EXPECT_THAT(lora->unmatched, IsEmpty());
    // A scale multiplies the whole change, even a DoRA's.
    const double scale = -0.5;
    size_t layer = 0;
    for (const double actual : responses(alone(lora, scale))) {
      double expected = NAN;
      words >> expected;
      EXPECT_NEAR(actual / scale, expected, 2e-4 * (1 + std::abs(expected))) << "layer " << layer;
      ++layer;
    }
    EXPECT_TRUE(words.eof());
  }
  EXPECT_EQ(cases, 9);
}

TEST_F(Adapters, OriginalBlockNamesMeanTheSameLayers) {
  for (const char* name : {"small-sd1", "small-sd2", "small-sdxl", "small-odd", "small-sdxl-ssd"}) {
    const auto original = matched(seeded::lora(name, "locon-original"), name);
    EXPECT_THAT(original->unmatched, IsEmpty()) << name;
    EXPECT_EQ(responses(alone(original)), responses(alone(matched(seeded::lora(name, "locon"), name)))) << name;
  }
}

TEST_F(Adapters, KnowEverySpellingOfALayer) {
  const std::string original = "input_blocks.1.1.transformer_blocks.0.attn1.to_q";
  const std::string attention = "text_model.encoder.layers.1.self_attn";
  const std::string unet = "unet." + kQuery;
  const std::string text = "text_encoder.encoder.layers.1.self_attn.out_proj";
  for (const auto& [module, down, up, target] : std::vector<std::array<std::string, 4>>{
           {"base_model.model." + kQuery, ".lora_A.default.weight", ".lora_B.default.weight", unet},
           {"unet.unet." + kQuery, ".lora.down.weight", ".lora.up.weight", unet},
           {kQuery, ".lora_A", ".lora_B", unet},
           {"diffusion_model." + original, ".lora_down.weight", ".lora_up.weight", unet},
           {"lycoris_" + kKohyaQuery.substr(10), ".lora_down.weight", ".lora_up.weight", unet},
           {"text_encoder." + attention + ".to_out", "_lora.down.weight", "_lora.up.weight", text},
           {"text_encoders.clip_l.transformer." + attention + ".out_proj", ".lora_down.weight", ".lora_up.weight",
            text},
           {attention + ".out_proj", ".lora_A.weight", ".lora_B.weight", text},
           {text, ".lora_A.weight", ".lora_B.weight", text}}) {
    const auto lora = matched(pair_of_ones(module + down, module + up, target == text ? 32 : 64));
    EXPECT_THAT(change_of(alone(lora), target + ".weight"), testing::Each(2)) << module;
  }
}

TEST_F(Adapters, ScaleByAlphaWhereverItIsKept) {
  const auto change = [&](const std::shared_ptr<const Match>& lora, int64_t max_rank = 0) {
    return change_of(alone(lora, 1, max_rank), "unet." + kQuery + ".weight").at(5);
  };
  for (const auto& [leaf, value, expected] : {std::tuple{".alpha", 0.5F, 0.5F}, {".alpha", 0, 2}, {".scale", 3, 6}}) {
    seeded::TensorFile file = kohya_pair();
    add_filled(file, kKohyaQuery + leaf, {}, value);
    EXPECT_EQ(change(matched(file)), expected) << leaf;
  }
  EXPECT_EQ(change(matched(kohya_pair()), 1), 1);

  const std::string module = "base_model.model." + kQuery;
  files_.add("peft/adapter_model.safetensors", pair_of_ones(module + ".lora_A.weight", module + ".lora_B.weight"));
  const auto with_config = [&](const std::string& json) {
    files_.add_text("peft/adapter_config.json", json);
    return std::make_shared<Match>(match(open_adapter(files_, "peft"), model("small-sd1")));
  };
  const auto first =
      with_config("\xEF\xBB\xBF{\"r\": 2,\r\n\"lora_alpha\": 8, \"rank_pattern\": {}, \"revision\": null}");
  EXPECT_EQ(change(first), 8);
  EXPECT_TRUE(first->adapter.is_current(files_));
  EXPECT_EQ(change(with_config(R"({"lora_alpha": 8, "alpha_pattern": {"o_q": 1, "attn1.to_q": 3}})")), 3);
  EXPECT_FALSE(first->adapter.is_current(files_));
  EXPECT_THAT([&] { with_config(R"({"lora_alpha": "x"})"); }, Fails(Fault::Input, "its lora_alpha is not a valid"));
  EXPECT_THAT([&] { with_config("{"); }, Fails(Fault::Input, "peft/adapter_config.json is damaged"));
  EXPECT_THAT([&] { with_config(R"({"alpha_pattern": {"a{2}": 1}})"); }, Fails(Fault::Input, "cannot follow"));
}

TEST_F(Adapters, ChangeABiasByTheSameScale) {
  const std::string module = "unet.down_blocks.0.attentions.0.proj_in";
  seeded::TensorFile file = pair_of_ones(module + ".lora_A.weight", module + ".lora_B.weight");
  add_filled(file, module + ".lora_B.bias", {64}, 3);
  add_filled(file, module + ".alpha", {}, 1);
  EXPECT_THAT(change_of(alone(matched(file)), module + ".bias"), testing::Each(1.5));
}

TEST_F(Adapters, AnInpaintingModelTakesItsParents) {
  seeded::TensorFile file;
  add_filled(file, "lora_unet_conv_in.diff", {64, 4, 3, 3}, 1);
  const std::vector<float> change = change_of(alone(matched(file, "small-sd1-inpaint")), "unet.conv_in.weight");
  ASSERT_EQ(change.size(), 64 * 81);
  for (size_t at = 0; at < change.size(); ++at) ASSERT_EQ(change[at], at % 81 < 36 ? 1 : 0) << at;
}

TEST_F(Adapters, AnyRunOfAMergedTensorIsThatOfTheWhole) {
  for (const char* kind : {"locon", "loha", "lokr", "delta"}) {
    const Mixture mixture = alone(matched(seeded::lora("small-odd", kind), "small-odd"), 0.8);
    const Match& lora = *mixture.ingredients[0].match;
    const MergedTensors merged(*lora.model, mixture);
    for (const auto& [name, update] : lora.updates) {
      if (!name.starts_with("unet.down_blocks.2") && !name.starts_with("unet.mid")) continue;
      const std::vector<float> whole = merged.read_floats(name);
      ASSERT_NE(whole, lora.model->read_floats(name)) << name;
      std::vector<float> part(whole.size() / 3);
      merged.read_floats(name, part.size() + 1, part);
      ASSERT_TRUE(std::ranges::equal(part, std::span(whole).subspan(part.size() + 1, part.size()))) << name;
    }
  }
}

TEST_F(Adapters, ARevisionChangesWithWhatTouchesItsTensor) {
  const std::string text = "text_encoder.encoder.layers.0.mlp.fc1.weight";
  const std::string unet = "unet." + kQuery + ".weight";
  const Mixture one = alone(matched(seeded::lora("small-sd1", "kohya")));
  EXPECT_EQ(one.revision("unet.conv_in.weight"), 0);
  Mixture other = one;
  other.ingredients.push_back({matched(kohya_pair())});
  EXPECT_EQ(other.revision(text), one.revision(text));
  EXPECT_NE(other.revision(unet), one.revision(unet));
  other.ingredients[1].unet_scale = other.ingredients[0].text_scale = 0;
  EXPECT_EQ(other.revision(text), 0);
  EXPECT_EQ(other.revision(unet), one.revision(unet));
}

TEST_F(Adapters, AccountForEveryTensor) {
  seeded::TensorFile file = kohya_pair();
  add_filled(file, "bundle_emb.word.emb_params", {1, 32}, 1);
  add_filled(file, "lora_unet_conv_in.lora_down.weight", {2, 4, 3, 3}, 1);
  add_filled(file, "lora_unet_down_blocks_9_conv.diff", {2}, 1);
  add_filled(file, "step", {}, 1);
  const auto lora = matched(file);
  EXPECT_EQ(lora->matched(), 3);
  EXPECT_THAT(lora->unmatched,
              ElementsAre("lora_unet_conv_in.lora_down.weight", "lora_unet_down_blocks_9_conv.diff", "step"));
}

TEST_F(Adapters, DescribeThemselves) {
  EXPECT_THAT(details_of(matched(seeded::lora("small-sdxl", "kohya"), "small-sdxl")->adapter),
              ElementsAre(FieldsAre("method", "LoRA"), FieldsAre("names", "kohya"), FieldsAre("rank", "4"),
                          FieldsAre("alpha", "2"),
                          FieldsAre("layers", "18 of text_encoder, 24 of text_encoder_2, 124 of unet")));
  EXPECT_EQ(summary_of(matched(seeded::lora("small-sd1", "peft"))->adapter), "LoCon, LoRA of rank 4 to 6");
  EXPECT_EQ(summary_of(matched(seeded::lora("small-sd1", "loha"))->adapter), "DoRA, LoHa of rank 4");
}

TEST_F(Adapters, AreRefusedWithTheCause) {
  const auto refused = [&](const seeded::TensorFile& file, const std::string& name, const std::string& message) {
    EXPECT_THAT([&] { matched(file, name); }, Fails(Fault::Input, message));
  };
  refused(seeded::lora("sd15", "kohya"), "sdxl", "a.safetensors is a LoRA for sd1 models, but this model is sdxl");
  refused(seeded::lora("sd21", "peft"), "sd15", "is a LoRA for sd2 models, but this model is sd1");
  refused(seeded::lora("small-sdxl", "kohya"), "small-sd1", "is a LoRA for sdxl models, but this model is sd1");
  refused(pair_of_ones("lora_unet_double_blocks_0_img_attn_proj.lora_down.weight",
                       "lora_unet_double_blocks_0_img_attn_proj.lora_up.weight"),
          "small-sd1", "is a LoRA for flux models");
  refused(seeded::lora("sdxl", "lokr"), "sd15", "is a LoRA for sdxl models");
  refused(seeded::lora("small-odd", "kohya"), "small-sd1", "is a LoRA for another architecture: \"lora_te_");
  refused(pair_of_ones("x.lora_A.weight", "x.lora_B.weight"), "small-sd1", "none of its 2 tensors, such as \"x.lora_A");
  refused(pair_of_ones("x.lora_A.weight", "y.lora_B.weight"), "small-sd1", "its tensors lack their partners");
  refused(pair_of_ones(kKohyaQuery + ".oft_blocks", kKohyaQuery + ".alpha"), "small-sd1", "is an OFT adapter");
  refused(seeded::single_file("small-sd1"), "small-sd1", "a UNet, not a LoRA. Give --lora a LoRA, and this file to -m");
  refused(seeded::single_file("small-sd1-controlnet"), "small-sd1", "is a ControlNet, not a LoRA");
  EXPECT_THAT([&] { open_adapter(files_, "b.safetensors"); }, Fails(Fault::Input, "there is no file b.safetensors"));

  seeded::TensorFile diverged;
  add_filled(diverged, "lora_unet_conv_in.diff_b", {64}, NAN);
  EXPECT_THAT([&] { change_of(alone(matched(diverged)), "unet.conv_in.bias"); },
              Fails(Fault::Input, "a.safetensors: tensor \"lora_unet_conv_in.diff_b\" holds NaN"));
}

TEST_F(Adapters, PublishedOnesMatchInFull) {
  if (!std::filesystem::exists(test::kPublishedData)) GTEST_SKIP() << "../shared/data is not present";
  for (const auto& [version, tensors] : {std::pair{"LoRA-v1", 528}, {"LoRA-v1A", 792}}) {
    const auto lora =
        matched(test::listed({{version + std::string("-UNET"), ""}, {version + std::string("-CLIP"), ""}}), "sd15");
    EXPECT_THAT(lora->unmatched, IsEmpty());
    EXPECT_EQ(lora->matched(), tensors);
    EXPECT_EQ(lora->updates.size(), 264);
  }
  EXPECT_EQ(matched(seeded::lora("sd15", "kohya"), "sd15")->matched(), 792);
}

TEST(LowRankProduct, HasTheBitsOfThePlainSumAtEveryEdge) {
  std::mt19937 random(1);
  const auto some = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    return values;
  };
  for (const auto& [rows, columns, rank] : {std::array<size_t, 3>{2, 1, 1}, {5, 7, 3}, {17, 16, 32}, {39, 57, 5}}) {
    const std::vector<float> up = some(rows * rank);
    const std::vector<float> down = some(rank * columns);
    std::vector<float> actual = some(rows * columns);
    std::vector<float> expected = actual;
    for (size_t at = columns; at < expected.size(); ++at) {
      float sum = 0;
      for (size_t k = 0; k < rank; ++k) {
        const float term = up[at / columns * rank + k] * down[k * columns + at % columns];
        sum += term;
      }
      expected[at] += sum;
    }
    LowRank(up, down, rank).add_to(columns, std::span(actual).subspan(columns));
    EXPECT_EQ(actual, expected) << rows << "x" << columns;
  }
}

TEST(Patterns, MatchAsPythonsDo) {
  const PatternSubject name("up_blocks.12.attn2.to_k");
  for (const char* pattern :
       {"to_k", "attn2.to_k$", "^up_blocks.*", R"(\d+\.attn[12]\.to_(?:q|k))", "x|to_[^a-j]", "(x)?to_kk?", R"(\w*)"}) {
    EXPECT_EQ(name.matches(pattern), true) << pattern;
  }
  for (const char* pattern : {"o_k", "attn2", "^to_k", R"(\d\.attn2.to_k)", ""}) {
    EXPECT_EQ(name.matches(pattern), false) << pattern;
  }
  for (const char* pattern : {"(a)*", "(a", "a)", "[a", "\\", "\\b", "(?=a)", "*"}) {
    EXPECT_EQ(name.matches(pattern), std::nullopt) << pattern;
  }
  EXPECT_EQ(name.matches(std::string(100'000, '(')), std::nullopt);
}

TEST(Tags, AreTakenOutOfThePrompt) {
  const TaggedPrompt prompt = take_tags(
      "a <3 <lora:my style>cat<LoRA:b:-.5>, <lyco:c: 0.5 :+1.:8> <x> <lora:d:unet=0.25:lbw=IN><hypernet:h:1> "
      "<lora:e:1");
  EXPECT_EQ(prompt.words, "a <3 cat,  <x>  <lora:e:1");
  EXPECT_THAT(prompt.tags, ElementsAre(FieldsAre("my style", 1, 1, 0), FieldsAre("b", -0.5, -0.5, 0),
                                       FieldsAre("c", 1, 0.5, 8), FieldsAre("d", 0.25, 1, 0)));
  EXPECT_THAT(prompt.warnings,
              ElementsAre(HasSubstr("lbw=IN"), HasSubstr("hypernetworks"), HasSubstr("no > to close")));
  EXPECT_EQ(prompt.tags[1].text() + prompt.tags[2].text(), "<lora:b:-0.5><lora:c:0.5:1:dyn=8>");

  EXPECT_THAT([] { take_tags("<lora:a:0,8>"); }, Fails(Fault::Input, "has \"0,8\" where a number belongs"));
  EXPECT_THAT([] { take_tags("<lora:a:nan>"); }, Fails(Fault::Input, "where a number belongs"));
  EXPECT_THAT([] { take_tags("<lora::1>"); }, Fails(Fault::Input, "names no LoRA"));
  EXPECT_THAT([] { take_tags("<lora:a:dyn=0.5>"); }, Fails(Fault::Input, "whole number of ranks"));
}

TEST_F(Adapters, AreFoundByNameInTheirFolderAndNowhereElse) {
  for (const char* path :
       {"secret.safetensors", "l/ink.safetensors", "l/ink.pt", "l/ink.png", "l/old/ink.ckpt", "l/a/cat.pt",
        "l/b/cat.pt", "l/b/Water v1.2.safetensors", "l/.hidden/dog.pt", "l/lcm/pytorch_lora_weights.safetensors"}) {
    files_.add_text(path, "damaged, but never opened");
  }
  files_.add("l/renamed.safetensors", {.metadata = {{"ss_output_name", "trained"}}});
  const Folder folder(files_, "l");
  for (const auto& [name, path] : {std::pair{"ink", "l/ink.safetensors"},
                                   {"old\\ink", "l/old/ink.ckpt"},
                                   {"b/cat.pt", "l/b/cat.pt"},
                                   {"water V1.2", "l/b/Water v1.2.safetensors"},
                                   {"lcm", "l/lcm/pytorch_lora_weights.safetensors"},
                                   {"trained", "l/renamed.safetensors"}}) {
    EXPECT_EQ(folder.find(name), path);
  }
  EXPECT_THAT([&] { folder.find("cat"); }, Fails(Fault::Input, R"(could be any of "a/cat", "b/cat" in l)"));
  EXPECT_THAT([&] { folder.find("watr v1.2"); }, Fails(Fault::Input, R"(Did you mean "b/Water v1.2"?)"));
  for (const char* name : {"../secret", "a/../../secret", "/secret", "secret", "dog"}) {
    EXPECT_THAT([&] { folder.find(name); }, Fails(Fault::Input, "there is no LoRA"));
  }
  EXPECT_THAT([&] { Folder(files_, "l/ink.pt"); }, Fails(Fault::Input, "--lora-dir: l/ink.pt is not a folder"));
}

}  // namespace
}  // namespace sfumato::adapters
