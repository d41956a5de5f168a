// The examples are those that AUTOMATIC1111 documents, and their neighbours.

#include "text/prompt.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>

#include "support/fails.h"
#include "text/chunks.h"
#include "text/vocabulary.h"
#include "unicode/database.h"

namespace sfumato::text {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::SizeIs;

Reader reader() { return {unicode::database()}; }

/// Each phrase as <text>weight, and each BREAK as a slash.
std::string shown(const Wording& wording) {
  std::vector<std::string> sections;
  for (const Section& section : wording.sections) {
    std::string& text = sections.emplace_back();
    for (const Phrase& phrase : section) text += fmt::format("<{}>{:.5g}", phrase.text, phrase.weight);
  }
  return fmt::to_string(fmt::join(sections, "/"));
}

std::string emphasis(std::string_view text) { return shown(read_emphasis(text, reader())); }

/// The text at each step, with slashes between.
std::string edits(std::string_view text, const Timeline& timeline = {4}) {
  const Versions versions = read_edits(text, timeline, reader());
  std::vector<std::string> steps;
  steps.reserve(versions.at_step.size());
  for (const size_t index : versions.at_step) steps.push_back(versions.texts[index]);
  return fmt::to_string(fmt::join(steps, "/"));
}

std::vector<std::pair<std::string, double>> parts(std::string_view text) {
  std::vector<std::pair<std::string, double>> result;
  for (const Subprompt& part : parse_prompt(text, {}, reader()))
    result.emplace_back(shown(part.versions[0]), part.weight);
  return result;
}

auto parsing(const std::string& text, int64_t steps = 20) {
  return [=] { parse_prompt(text, {steps}, reader()); };
}

std::string times(int count, std::string_view text) {
  return fmt::to_string(fmt::join(std::vector<std::string_view>(count, text), ""));
}

TEST(Emphasis, WeighsAndNests) {
  EXPECT_EQ(emphasis("normal text"), "<normal text>1");
  EXPECT_EQ(emphasis("an (important) word"), "<an >1<important>1.1< word>1");
  EXPECT_EQ(emphasis("(unnecessary)(parens)"), "<unnecessaryparens>1.1");
  EXPECT_EQ(emphasis("[less] (a: .5 )(b:-2)(c:+3.)"), "<less>0.90909< >1<a>0.5<b>-2<c>3");
  EXPECT_EQ(emphasis("a (((house:1.3)) [on] a (hill:0.5), sun, (((sky)))."),
            "<a >1<house>1.573< >1.1<on>1< a >1.1<hill>0.55<, sun, >1.1<sky>1.4641<.>1.1");
  EXPECT_EQ(emphasis("(style: oil) (wait:...)"), "<style: oil>1.1< >1<wait:...>1.1");
  EXPECT_EQ(emphasis(""), "");
}

TEST(Emphasis, TakesEscapes) {
  EXPECT_EQ(emphasis(R"(\(literal\])"), "<(literal]>1");
  EXPECT_EQ(emphasis(R"((saber \(fate\):1.2) a\\b \m/\)"), R"(<saber (fate)>1.2< a\b m/>1)");
}

TEST(Emphasis, RunsAnUnclosedBracketToTheEndAndKeepsAStrayOne) {
  EXPECT_EQ(emphasis("a (unbalanced"), "<a >1<unbalanced>1.1");
  EXPECT_TRUE(read_emphasis("a [b", reader()).has_unclosed_bracket);
  EXPECT_EQ(emphasis("smile :) a] b:1.2)"), "<smile :) a] b:1.2)>1");
  EXPECT_FALSE(read_emphasis("smile :)", reader()).has_unclosed_bracket);
  EXPECT_EQ(emphasis("(a[b)c]"), "<a>1.1<b>1<c>0.90909");
}

TEST(Emphasis, BreaksOnlyAtTheWord) {
  EXPECT_EQ(emphasis("a BREAK b,BREAK\nBREAK"), "<a >1/< b,>1/<\n>1/");
  EXPECT_EQ(emphasis("(a BREAK b)"), "<a >1.1/< b>1.1");
  EXPECT_EQ(emphasis("break BREAKS _BREAK éBREAK BREAK2"), "<break BREAKS _BREAK éBREAK BREAK2>1");
  EXPECT_EQ(emphasis("猫，BREAK\u3000犬"), "<猫，>1/<\u3000犬>1");
}

TEST(Edits, ChangeAfterAShareOrACountOfSteps) {
  EXPECT_EQ(edits("[a:b:0.4]", {5}), "a/a/b/b/b");
  EXPECT_EQ(edits("a [b:3]"), "a /a /a /a b");
  EXPECT_EQ(edits("[a::.5]c"), "ac/ac/c/c");
  EXPECT_EQ(edits("[b : c : 1 ]"), "b / c / c / c ");
  EXPECT_EQ(edits("[a:b:1.0][c:d:0][e:f:-1][g:h:99]"), "adfg/adfg/adfg/adfg");
  EXPECT_EQ(edits("a[b:[c:d:2]:1]e"), "abe/ace/ade/ade");
  EXPECT_EQ(edits("[(a:2):3]"), "///(a:2)");
  EXPECT_EQ(edits("[[[b]]:2]"), "//[[b]]/[[b]]");
  // 0.29 * 100 is just under 29 in floating point.
  EXPECT_EQ(std::ranges::count(edits("[a:b:0.29]", {100}), 'a'), 28);
}

TEST(Edits, CountOnInASecondPass) {
  EXPECT_EQ(edits("[a:b:0.5]", {4, 10}), "b/b/b/b");
  EXPECT_EQ(edits("[a:b:1.5]", {4, 10}), "a/a/b/b");
  EXPECT_EQ(edits("[a:b:11]", {4, 10}), "a/b/b/b");
}

TEST(Edits, Alternate) {
  EXPECT_EQ(edits("[a|(b:1.1)|c]"), "a/(b:1.1)/c/a");
  EXPECT_EQ(edits("[fe|]male"), "female/male/female/male");
  EXPECT_EQ(edits("[[a|b]:c:3]"), "a/b/a/c");
  EXPECT_THAT(read_edits("[a|b]", {1000}, reader()).texts, ElementsAre("a", "b"));
}

TEST(Edits, LeaveWhatIsNotOne) {
  for (const char* text :
       {"a [unbalanced", "[a:b]", "[a:b:c:1]", "[a|b:1]", "(a|b)", "[(a:1]", R"(\[a:b:1\])", "[[a:b]:1]"}) {
    EXPECT_EQ(edits(text, {1}), text);
  }
  EXPECT_EQ(edits("((a][:b:c [d:1]", {2}), "((a][:b:c /((a][:b:c d");
}

TEST(And, JoinsWeightedPrompts) {
  EXPECT_THAT(
      parts("a cat :1.2 AND a (dog:2) AND a penguin: -.5 "),
      ElementsAre(FieldsAre("<a cat >1", 1.2), FieldsAre("< a >1<dog>2< >1", 1), FieldsAre("< a penguin>1", -0.5)));
  EXPECT_THAT(parts("black and white, SANDY ANDES, 16:9"),
              ElementsAre(FieldsAre("<black and white, SANDY ANDES, 16:9>1", 1)));
  EXPECT_EQ(shown(parse_negative_prompt("a AND b:2", {}, reader()).versions[0]), "<a AND b:2>1");
}

TEST(Syntax, HasLimits) {
  const auto refused = [](const std::string& text) { return test::Fails(Fault::Input, "--prompt " + text); };
  EXPECT_NO_THROW(parsing(times(64, "(") + "a" + times(15, " AND b"))());
  EXPECT_THAT(parsing(times(65, "(")), refused("has more than 64 brackets open at once"));
  EXPECT_THAT(parsing(times(65, "(]")), refused("has more than 64 brackets open at once"));
  EXPECT_THAT(parsing(times(16, "a AND ")), refused("joins more than 16 prompts"));
  EXPECT_THAT(parsing(times(65537, "a")), refused("has 65537 bytes"));
  EXPECT_THAT(parsing("((a:100):100)"), refused("has a weight of 10000"));
  EXPECT_THAT(parsing("a AND b:" + times(400, "9")), refused("has a weight of inf"));
  EXPECT_THAT(parsing("(a:1.2.3)"), refused("has the weight \"1.2.3\", which is not a number"));
  EXPECT_THAT(parsing("[a|b|c][d|e|f|g][h|i|j|k|l][m||||||]", 1000), refused("turns into more than 64 different"));
  EXPECT_THAT(parsing("caf\xe9"), test::Fails(Fault::Input, "is not UTF-8"));
}

TEST(Syntax, ReadsTheLongestPromptsInLinearTime) {
  for (const std::string& text :
       {times(65536, ":"), times(32768, "()"), times(13000, "[a|b]"), times(10000, "BREAK "),
        times(63, "(") + times(21000, "[a]"), "(" + times(65000, ".") + ":" + times(500, " ")}) {
    EXPECT_THAT(parse_prompt(text, {4}, reader()), SizeIs(1));
  }
}

TEST(Syntax, ReadsAnyJumbleAndKeepsItsWords) {
  const std::vector<std::string_view> marks{"(", ")", "[", "]", "\\", ":", " AND ", " BREAK ", "x"};
  std::mt19937 random(8);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text;
    while (text.size() < 40) text += marks[random() % marks.size()];
    int64_t words = 0;
    for (const auto& [part, weight] : parts(text)) words += std::ranges::count(part, 'x');
    EXPECT_EQ(words, std::ranges::count(text, 'x')) << text;
  }
}

constexpr int32_t kWord = 2368;
constexpr int32_t kComma = 267;

/// How many of a prompt's tokens each chunk gets. A number is so many words, and zero is a comma.
std::vector<int64_t> chunk_sizes(const std::vector<int>& runs, const std::vector<int32_t>& embedding = {}) {
  Chunker chunker(77, 0);
  for (const int run : runs) {
    for (int word = 0; word < std::max(run, 1); ++word) chunker.add(std::array{run == 0 ? kComma : kWord}, 1);
  }
  if (!embedding.empty()) chunker.add(embedding, 1);
  std::vector<int64_t> sizes;
  for (const Chunk& chunk : std::move(chunker).finish()) {
    sizes.push_back(std::ranges::find(chunk, kEndToken, &WeightedToken::id) - chunk.begin() - 1);
  }
  return sizes;
}

TEST(Chunks, HoldSeventyFiveTokens) {
  EXPECT_THAT(chunk_sizes({}), ElementsAre(0));
  EXPECT_THAT(chunk_sizes({75}), ElementsAre(75));
  EXPECT_THAT(chunk_sizes({151}), ElementsAre(75, 75, 1));
}

TEST(Chunks, GoBackToACommaAmongTheLastTwenty) {
  EXPECT_THAT(chunk_sizes({55, 0, 19}), ElementsAre(75));
  EXPECT_THAT(chunk_sizes({55, 0, 20}), ElementsAre(56, 20));
  EXPECT_THAT(chunk_sizes({54, 0, 21}), ElementsAre(75, 1));
  EXPECT_THAT(chunk_sizes({60, 0, 14, 0, 75}), ElementsAre(75, 75, 1));
}

TEST(Chunks, KeepAnEmbeddingWhole) {
  EXPECT_THAT(chunk_sizes({72}, {1, 2, 3}), ElementsAre(75));
  EXPECT_THAT(chunk_sizes({73}, {1, 2, 3}), ElementsAre(73, 3));
}

TEST(Chunks, AreWrappedAndPaddedWithoutWeight) {
  Chunker chunker(5, 0);
  chunker.add(std::array{kWord}, 1.5);
  chunker.end_chunk();
  EXPECT_THAT(std::move(chunker).finish(), ElementsAre(Chunk{{kStartToken}, {kWord, 1.5}, {kEndToken}, {0}, {0}}));
}

}  // namespace
}  // namespace sfumato::text
