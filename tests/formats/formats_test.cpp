#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <random>

#include "formats/json.h"
#include "formats/safetensors.h"
#include "formats/settings.h"
#include "formats/tensor_file.h"
#include "support/fails.h"
#include "support/seeded_files.h"

namespace sfumato::formats {
namespace {

using namespace std::string_literals;
using test::Fails;
using testing::ElementsAre;
using testing::Pair;

std::string length_of(uint64_t length) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(length);
  return {bytes.begin(), bytes.end()};
}

std::string file_of(const std::string& header, size_t data_bytes) {
  return length_of(header.size()) + header + std::string(data_bytes, 'x');
}

Archive read(std::string bytes) { return read_tensor_file(test::memory_file("m.safetensors", std::move(bytes))); }
Settings settings_of(std::string text) { return read_json_settings(*test::memory_file("c.json", std::move(text))); }

void expect_refused(const std::string& bytes, const std::string& message) {
  EXPECT_THAT([&] { read(bytes); }, Fails(Fault::Input, message));
}

const std::string kTwoTensors = file_of(R"({"b":{"dtype":"F16","shape":[2,3],"data_offsets":[4,16]},)"
                                        R"("a":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})",
                                        16);

TEST(Safetensors, ReadsWhatItWrites) {
  const auto halves = [](const Sink& sink) {
    for (const std::string_view piece : {"ab", "cdef"}) sink(std::as_bytes(std::span(piece)));
  };
  const std::vector<TensorToWrite> tensors{{"вес \"1\"", {DType::BF16, {3}}, halves},
                                           {"v_pred", {DType::F32, {0}}, [](const Sink&) {}}};
  std::string bytes;
  write_safetensors(tensors, {{"title", "two\nlines"}}, [&](std::span<const std::byte> piece) {
    bytes.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });

  const Archive archive = read(bytes);
  const StoredTensor& tensor = archive.tensors.at("вес \"1\"");
  EXPECT_EQ(tensor.info.dtype, DType::BF16);
  EXPECT_EQ(tensor.offset % 8, 0);
  EXPECT_EQ(bytes.substr(tensor.offset), "abcdef");
  EXPECT_THAT(archive.tensors.at("v_pred").info.dims, ElementsAre(0));
  EXPECT_THAT(archive.metadata, ElementsAre(Pair("title", "two\nlines")));
}

TEST(Safetensors, TakesScalarsAnyOrderAndNoAlignment) {
  const Archive archive = read(kTwoTensors);
  EXPECT_EQ(archive.tensors.at("a").offset, 117);
  EXPECT_EQ(archive.tensors.at("b").offset, 121);
  EXPECT_THAT(archive.tensors.at("a").info.dims, ElementsAre());
  EXPECT_THAT(archive.tensors.at("b").info.dims, ElementsAre(2, 3));
}

TEST(Safetensors, TakesSpaceRoundTheHeaderAndUnknownFields) {
  const Archive archive = read(file_of(
      "\n {\"__metadata__\":null,\"a\":{\"note\":[{}],\"dtype\":\"F8_E5M2\",\"shape\":[2],\"data_offsets\":[0,2]}}  ",
      2));
  EXPECT_EQ(archive.tensors.at("a").info.dtype, DType::F8E5M2);
}

TEST(Safetensors, IsNotMistakenForAPickleByItsLength) {
  std::string header = "{}";
  header.resize(0x0280, ' ');
  EXPECT_TRUE(read(file_of(header, 0)).tensors.empty());
}

TEST(Safetensors, GivesBothSizesOfATruncatedFile) {
  expect_refused(kTwoTensors.substr(0, 120), "m.safetensors is truncated: it should have 133 bytes but has 120");
  expect_refused(kTwoTensors.substr(0, 50), "should have at least 117 bytes but has 50");
  for (size_t size = 2; size < kTwoTensors.size(); ++size) expect_refused(kTwoTensors.substr(0, size), "is truncated");
}

TEST(Safetensors, SaysWhatElseAFileIs) {
  expect_refused("", "m.safetensors is empty");
  expect_refused("<!DOCTYPE html><html>", "is an HTML page");
  expect_refused("\xEF\xBB\xBF\r\n  <HTML lang=en>", "is an HTML page");
  expect_refused("<html>\r\n <body>", "is an HTML page");
  expect_refused("version https://git-lfs.github.com/spec/v1\noid sha256:6ce0\nsize 4265146304\n", "Git LFS pointer");
  expect_refused("\x80\x04}\x94.", "is a Python pickle, but not a whole one from torch.save");
  expect_refused("\x89PNG\r\n\x1a\n\0\0\0\r"s, "is a picture");
  expect_refused(R"({"error": "Unauthorized"})", "is a text file");
  expect_refused(std::string(4096, '\0'), "as an unfinished download is");
  expect_refused("\x01\x02\x03\x04\x05\x06\x07\x08\x0e\x0f", "is not a safetensors file");
}

TEST(Safetensors, RefusesAHeaderThatBreaksTheFormat) {
  const auto tensor = [](const char* name, const char* dtype, const char* shape, const char* offsets) {
    return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, dtype, shape, offsets);
  };
  const std::string first = tensor("a", "U8", "[4]", "[0,4]");
  const auto after_first = [&](const std::string& second, size_t bytes) {
    return file_of("{" + first + "," + second + "}", bytes);
  };
  expect_refused(length_of(100'000'001) + "{}", "the limit is 100000000");
  expect_refused(file_of("{\"a\":", 0), "not valid JSON");
  expect_refused(file_of("{\"\xff\":1}", 0), "not valid JSON");
  expect_refused(file_of(" []", 0), "not a JSON object");
  expect_refused(file_of(R"({"a":{"x":)" + std::string(1'000'000, '['), 0), "nests more than 32");
  expect_refused(file_of(R"({"a":{"dtype":"U8"}})", 0), "lacks its dtype, shape or data_offsets");
  expect_refused(file_of("{" + first + "}", 5), "is damaged: it should have 65 bytes but has 66");
  expect_refused(after_first(first, 4), R"(two tensors named "a")");
  expect_refused(after_first(tensor("b", "U8", "[4]", "[2,6]"), 6), R"("b" overlaps)");
  expect_refused(after_first(tensor("b", "U8", "[4]", "[5,9]"), 9), R"("b" does not follow)");
  expect_refused(after_first(tensor("b", "F16", "[4]", "[4,8]"), 8), "does not match its bytes 4 to 8");
  expect_refused(after_first(tensor("b", "U8", "[4294967296,4294967296]", "[4,4]"), 4), "does not match");
  expect_refused(after_first(tensor("b", "U8", "[-1]", "[4,4]"), 4), "invalid shape");
  expect_refused(after_first(tensor("b", "U8", "[1.5]", "[4,5]"), 5), "invalid shape");
  expect_refused(after_first(tensor("b", "U8", "[1]", "[4,18446744073709551615]"), 5), "invalid data_offsets");
  expect_refused(after_first(tensor("\\u001b[2J", "F4", "[2]", "[4,5]"), 5), R"("\u001b[2J" has the type "F4")");
}

TEST(Safetensors, LimitsTheNumberOfEntries) {
  std::string header = "{";
  for (int index = 0; index <= 100'001; ++index) header += fmt::format(R"("{}":{{}},)", index);
  expect_refused(file_of(header, 0), "its header has over 100000 entries");
}

TEST(Safetensors, ReadsOrRefusesAnyMutation) {
  std::mt19937 random(1);
  const std::string symbols = "0123456789[]{}\",:-e \0\xff"s;
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = kTwoTensors;
    for (int edit = 0; edit <= round % 3; ++edit) bytes[random() % bytes.size()] = symbols[random() % symbols.size()];
    try {
      for (const auto& [name, tensor] : read(bytes).tensors) {
        ASSERT_LE(tensor.offset + byte_count(tensor.info), bytes.size());
      }
    } catch (const Error& error) {
      ASSERT_EQ(error.fault(), Fault::Input) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Settings, FlattensADocumentAsEditorsAndPythonSaveIt) {
  EXPECT_THAT(
      settings_of("\xEF\xBB\xBF{\r\n\"a\": {\"b\": [true, \"x \\\" NaN\", null, 1e-05]},\r\n\"low\": -Infinity}"),
      ElementsAre(Pair("a.b.0", "true"), Pair("a.b.1", "x \" NaN"), Pair("a.b.3", "1e-05"), Pair("low", "-Infinity")));
}

TEST(Settings, RefusesWhatIsNotAConfig) {
  EXPECT_THAT([] { settings_of("{\"a\": "); }, Fails(Fault::Input, "c.json is damaged: it is not valid JSON"));
  EXPECT_THAT([] { settings_of("[1]"); }, Fails(Fault::Input, "not a JSON object"));
  EXPECT_THAT([] { settings_of("<html>"); }, Fails(Fault::Input, "c.json is an HTML page"));
  EXPECT_THAT([] { settings_of(std::string((16 << 20) + 1, ' ')); }, Fails(Fault::Input, "limit of 16 MiB"));
}

TEST(Json, ParsesOnlyFiniteNumbers) {
  EXPECT_EQ(parse_number("8.5e-04"), 0.00085);
  EXPECT_EQ(parse_number(".5"), 0.5);
  for (const char* text : {"", "1e999", "NaN", "1x", "[1]", "--1"}) EXPECT_EQ(parse_number(text), std::nullopt) << text;
}

}  // namespace
}  // namespace sfumato::formats
