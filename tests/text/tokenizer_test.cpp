#include "text/tokenizer.h"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/fails.h"
#include "unicode/database.h"

namespace sfumato::text {
namespace {

using testing::ElementsAre;

const Tokenizer& tokenizer() {
  static const Tokenizer instance(unicode::database());
  return instance;
}

std::string repeat(std::string_view text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

TEST(Tokenizer, MatchesTransformers) {
  const auto cases = nlohmann::json::parse(std::ifstream(SFUMATO_TEST_DIR "/text/reference.json"));
  ASSERT_EQ(cases.size(), 124);
  for (const auto& reference : cases) {
    const std::string prompt = reference["prompt"];
    for (const auto& [name, pad_id] : {std::pair{"clip", kEndToken}, {"open_clip", 0}}) {
      std::vector<int32_t> expected = reference[name];
      expected.resize(kContextLength, pad_id);
      EXPECT_EQ(tokenizer().encode(prompt, pad_id).ids, expected) << name << ": " << prompt;
    }
  }
}

TEST(Tokenizer, WrapsAndPads) {
  const EncodedPrompt encoded = tokenizer().encode("a cat", 0, 6);
  EXPECT_THAT(encoded.ids, ElementsAre(49406, 320, 2368, 49407, 0, 0));
  EXPECT_EQ(encoded.end_position, 3);
  EXPECT_EQ(encoded.cut_tokens, 0);
  EXPECT_EQ(encoded.cut_text, "");
}

TEST(Tokenizer, PaddingWithExclamationMarksKeepsThemApart) {
  EXPECT_THAT(tokenizer().tokenize("cat!!", kEndToken), ElementsAre(2368, 748));
  EXPECT_THAT(tokenizer().tokenize("cat!!", 0), ElementsAre(2368, 0, 0));
}

TEST(Tokenizer, PoolsAtTheFirstEndToken) { EXPECT_EQ(tokenizer().encode("a<|endoftext|>cat", 0).end_position, 2); }

TEST(Tokenizer, ReportsWhatWasCut) {
  EXPECT_EQ(tokenizer().encode(repeat("cat ", 75), kEndToken).cut_tokens, 0);

  const EncodedPrompt encoded = tokenizer().encode(repeat("cat ", 75) + "In a\n HAT, 4k ", kEndToken);
  EXPECT_EQ(encoded.cut_tokens, 6);
  EXPECT_EQ(encoded.cut_text, "in a hat, 4k");
  EXPECT_EQ(encoded.end_position, 76);
}

TEST(Tokenizer, NeverReportsHalfACharacter) {
  for (int length = 2; length < 8; ++length) {
    const std::string cut = tokenizer().encode("灯台灯台", kEndToken, length).cut_text;
    EXPECT_TRUE(unicode::is_utf8(cut) && cut.ends_with("台")) << length;
  }
}

TEST(Tokenizer, ReadsAHugeWordInLessThanQuadraticTime) {
  EXPECT_EQ(tokenizer().encode(repeat("ab", 100'000), kEndToken).ids.size(), 77);
}

TEST(Tokenizer, RefusesOtherEncodings) {
  EXPECT_THAT([] { tokenizer().encode("caf\xe9", kEndToken); },
              test::Fails(Fault::Input, "\"caf\ufffd\" is not UTF-8"));
}

TEST(Unicode, KnowsUtf8) {
  EXPECT_TRUE(unicode::is_utf8("é灯🌅"));
  for (const char* bad : {"\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe7\x81"})
    EXPECT_FALSE(unicode::is_utf8(bad));
  EXPECT_EQ(unicode::repair_utf8("a\xffé"), "a\ufffdé");
}

}  // namespace
}  // namespace sfumato::text
