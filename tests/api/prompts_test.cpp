#include "pipeline/prompts.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "api/host_files.h"
#include "api/session.h"
#include "formats/tensor_file.h"
#include "seeded_model.h"
#include "support/fails.h"
#include "support/pictures.h"
#include "support/psnr.h"
#include "support/temp_folder.h"
#include "unicode/database.h"

namespace sfumato::pipeline {
namespace {

using test::Fails;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kReferences = SFUMATO_TEST_DIR "/oracle/prompts";

test::Picture picture_of(const std::string& name) {
  test::Picture picture(name, "prompts");
  for (std::string& path : picture.request.embeddings) path = fmt::format("{}/{}", kReferences, path);
  if (!picture.request.embedding_folder.empty()) picture.request.embedding_folder = kReferences;
  return picture;
}

std::vector<uint8_t> draw(api::Session& session, const Request& request) {
  std::vector<uint8_t> pixels;
  session.generate(request, [&](const Image& image, const Settings&) { pixels = image.rgb; });
  return pixels;
}

void expect_references(std::initializer_list<const char*> names) {
  api::Session session(picture_of(*names.begin()).options);
  for (const char* name : names) {
    const test::Picture picture = picture_of(name);
    EXPECT_GE(test::psnr(draw(session, picture.request), picture.expected), 50) << name;
  }
}

TEST(PromptPictures, MatchTheFormulasOnSd1) {
  expect_references(
      {"weights", "long", "long-negative", "five-and-three", "edits", "and", "and-unguided", "literal", "embeddings"});
}

TEST(PromptPictures, MatchTheFormulasOnSdxl) { expect_references({"sdxl", "sdxl-zeros", "sdxl-embedding"}); }

TEST(PromptPictures, KeepTheirBitsWhereSyntaxChangesNothing) {
  test::Picture picture = picture_of("long");
  api::Session session(picture.options);
  picture.request.prompt = "a fox, 16:9";
  picture.request.literal_prompt = true;
  const std::vector<uint8_t> literal = draw(session, picture.request);
  picture.request.literal_prompt = false;
  for (const char* prompt : {"a fox, 16:9", "[a|a] (fox:1), 16:9", "a [owl:fox:0], 16:9"}) {
    picture.request.prompt = prompt;
    EXPECT_EQ(draw(session, picture.request), literal) << prompt;
  }
}

TEST(PromptPictures, NeedNoNewKernel) {
  api::Session session(picture_of("long").options);
  const auto kernels_after = [&](const Request& request) {
    const api::Report report = session.generate(request);
    return report.kernels_compiled + report.kernels_cached;
  };
  Request plain{.prompt = "a fox", .width = 32, .height = 32, .steps = 1};
  const int guided = kernels_after(plain);
  for (const char* name : {"long", "long-negative", "edits", "embeddings"}) {
    EXPECT_EQ(kernels_after(picture_of(name).request), guided) << name;
  }
  plain.guidance = 1;
  const int both = kernels_after(plain);
  for (const char* name : {"five-and-three", "and"}) EXPECT_EQ(kernels_after(picture_of(name).request), both) << name;
}

/// Reads prompts for a model that has nothing but text encoders.
class Reading : public testing::Test {
 protected:
  /// Writes f32 tensors whose values are all `value`.
  std::string write(const std::string& name, const std::map<std::string, Dims>& tensors, float value = 1) const {
    seeded::TensorFile file;
    for (const auto& [tensor, dims] : tensors) {
      const std::vector<float> values(element_count(dims), value);
      file.tensors.push_back(
          {tensor, {DType::F32, dims}, [=](const formats::Sink& sink) { sink(std::as_bytes(std::span(values))); }});
    }
    create_directories((folder / name).parent_path());
    seeded::write(file, folder / name);
    return folder / name;
  }

  Prompts read(const std::string& prompt, const std::vector<int64_t>& widths = {768}, bool guided = true) {
    static const text::Tokenizer tokenizer(unicode::database());
    checkpoint::ModelSpec spec{.family = "test"};
    for (const int64_t width : widths) {
      spec.text_encoders.push_back({.width = width, .pad_token = {width == 768 ? text::kEndToken : 0}});
    }
    Embeddings embeddings(&files, request);
    if (lora) embeddings.add_bundled(*lora);
    std::vector<Message> messages;
    Prompts prompts(spec, tokenizer, embeddings, {prompt, "", request.literal_prompt, guided, {4}}, messages);
    warnings.clear();
    for (const Message& message : messages) warnings.push_back(message.text);
    return prompts;
  }

  /// The prompt's first chunk, with a dot for each word's token and a star for each embedding's vector.
  std::string tokens_of(const std::string& prompt, const std::vector<int64_t>& widths = {768}) {
    const Prompts prompts = read(prompt, widths);
    std::string shown;
    for (const text::WeightedToken& token : prompts.passages.front().back()) {
      if (token.id == text::kEndToken) break;
      if (token.id != text::kStartToken) shown += token.id >= text::kVocabularySize ? '*' : '.';
    }
    return shown;
  }

  static std::string times(int count, const std::string& text) {
    std::string result;
    while (count-- > 0) result += text;
    return result;
  }

  const test::TempFolder folder;
  const api::HostFiles files;
  Request request;
  std::optional<formats::Archive> lora;
  std::vector<std::string> warnings;
};

TEST_F(Reading, EncodesEachDistinctChunkOnce) {
  const Prompts prompts = read("a fox BREAK [red|blue] AND a fox");
  EXPECT_EQ(prompts.passages.size(), 4);
  EXPECT_EQ(prompts.positive_tokens(), 154);
  EXPECT_EQ(prompts.negative_tokens(), 77);
}

TEST_F(Reading, GivesBothEncodersAsManyChunks) {
  EXPECT_EQ(read(times(74, "fox ") + "!!").positive_tokens(), 77);
  EXPECT_EQ(read(times(74, "fox ") + "!!", {768, 1280}).positive_tokens(), 154);
}

TEST_F(Reading, HasLimits) {
  EXPECT_EQ(read(times(4800, "fox ")).positive_tokens(), 64 * 77);
  EXPECT_THAT([&] { read(times(4801, "fox ")); },
              Fails(Fault::Input, "takes 65 chunks of 75 tokens, and the limit is 64"));
  EXPECT_THAT([&] { read(times(60, "BREAK ") + times(4, "AND a ")); }, Fails(Fault::Input, "more than 256 chunks"));
  EXPECT_THAT([&] { read("a AND b:-1", {768}, false); }, Fails(Fault::Input, "add up to 0, which needs guidance"));
}

TEST_F(Reading, WarnsOfAnUnclosedBracketAndOfWhatIsCut) {
  read("(a [b|c]");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("--prompt has a bracket that is never closed")));
  request.literal_prompt = true;
  read(times(75, "fox ") + "(red owl");
  EXPECT_THAT(warnings,
              ElementsAre("--prompt is too long: the model reads 75 tokens, so 3 more were cut: \"(red owl\""));
}

TEST_F(Reading, CallsEmbeddingsByWholeNames) {
  write("Ink.safetensors", {{"emb_params", {2, 768}}});
  write("styles/ink-wash.safetensors", {{"emb_params", {3, 768}}});
  folder.write("unused.pt", "not an embedding");
  request.embedding_folder = folder / "";
  EXPECT_EQ(tokens_of("a INK, pink inks"), ".**...");
  EXPECT_EQ(tokens_of("ink-wash (embedding:ink:1.2)"), "*****");
  EXPECT_EQ(tokens_of("embedding:styles/ink-wash.safetensors,"), "***.");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(read("ink-wash, Ink, ink").used_embeddings, ElementsAre("ink-wash", "ink"));

  EXPECT_EQ(tokens_of("a embedding:../ink, fox"), "...");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("calls embedding:../ink, which was not found")));
}

TEST_F(Reading, ChoosesTheEmbeddingThatSuitsTheModel) {
  write("sd1/ink.safetensors", {{"emb_params", {768}}});
  write("xl/ink.safetensors", {{"clip_l", {2, 768}}, {"clip_g", {2, 1280}}});
  request.embedding_folder = folder / "";
  EXPECT_EQ(tokens_of("ink"), "*");
  EXPECT_EQ(tokens_of("ink", {768, 1280}), "**");
  EXPECT_EQ(tokens_of("ink", {1280}), "**");
  EXPECT_EQ(tokens_of("ink", {1024}), ".");
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("for sdxl: its vectors are 768 and 1280 wide, but this test model takes 1024")));
}

TEST_F(Reading, JoinsTheTwoFilesThatDiffusersTrainsForSdxl) {
  request.embeddings = {write("learned_embeds_2.safetensors", {{"<toy>", {1, 1280}}}, 2),
                        write("learned_embeds.safetensors", {{"<toy>", {1, 768}}})};
  EXPECT_THAT(read("a <toy>.", {768, 1280}).added_vectors,
              ElementsAre(std::vector<float>(768, 1), std::vector<float>(1280, 2)));
  read("a toy", {768, 1280});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("has no effect. To use it, write <toy> in a prompt")));
}

TEST_F(Reading, CallsEmbeddingsThatALoraCarries) {
  const std::string path = write("lora.safetensors", {{"bundle_emb.ink.string_to_param.*", {2, 768}},
                                                      {"bundle_emb.oil.emb_params", {768}},
                                                      {"lora_unet_conv_in.alpha", {}}});
  lora = formats::read_tensor_file(files.open(path));
  EXPECT_EQ(tokens_of("ink and oil"), "**.*");
}

TEST_F(Reading, RefusesAGivenFileThatIsNoEmbeddingForTheModel) {
  const auto giving = [&](const std::string& path) {
    return [this, path] {
      request.embeddings = {path};
      read("a fox");
    };
  };
  const auto holding = [&](const std::map<std::string, Dims>& tensors, float value = 1) {
    return giving(write("e.safetensors", tensors, value));
  };
  EXPECT_THAT(giving(folder / "absent.pt"), Fails(Fault::Input, "absent.pt does not exist"));
  EXPECT_THAT(giving(folder / ""), Fails(Fault::Input, "is a folder. Give it to --embeddings-dir"));
  EXPECT_THAT(holding({{"emb_params", {1, 1024}}}), Fails(Fault::Input, "e.safetensors is an embedding for sd2"));
  EXPECT_THAT(holding({{"clip_l", {768}}, {"clip_g", {1280}}}), Fails(Fault::Input, "is an embedding for sdxl"));
  EXPECT_THAT(holding({{"clip_l", {768}}, {"clip_g", {2, 1280}}}), Fails(Fault::Input, "differ in length"));
  EXPECT_THAT(holding({{"a", {768}}, {"b", {768}}}), Fails(Fault::Input, "it has 2 tensors"));
  EXPECT_THAT(holding({{"a.lora_up.weight", {8, 1}}, {"a.lora_down.weight", {1, 8}}}),
              Fails(Fault::Input, "is a LoRA, not a textual inversion embedding. Give it to --lora"));
  EXPECT_THAT(holding({{"a", {0, 768}}}), Fails(Fault::Input, "not a list of vectors"));
  EXPECT_THAT(holding({{"a", {76, 768}}}), Fails(Fault::Input, "has 76 vectors"));
  EXPECT_THAT(holding({{"a", {768}}}, NAN), Fails(Fault::Input, "holds NaN"));
}

TEST_F(Reading, DescribesEmbeddings) {
  using testing::FieldsAre;
  const auto details = [&](const std::string& path) { return checkpoint::describe(files, path).details; };
  EXPECT_THAT(details(kReferences + "/inkwash.pt"), ElementsAre(FieldsAre("vectors", "3")));
  EXPECT_THAT(details(kReferences + "/learned_embeds.bin"),
              ElementsAre(FieldsAre("vectors", "1"), FieldsAre("word", "<red-toy>")));
  EXPECT_THAT(details(write("b.safetensors", {{"emb_params", {76, 768}}})),
              ElementsAre(FieldsAre("cannot_embed", HasSubstr("76 vectors"))));
}

}  // namespace
}  // namespace sfumato::pipeline
