// The header. tests/convert holds whole models, and each type of block, to the `gguf` package.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "formats/quantised.h"
#include "formats/tensor_file.h"
#include "support/fails.h"
#include "support/seeded_files.h"

namespace sfumato::formats {
namespace {

using test::Fails;
using testing::ElementsAre;

/// From tests/oracle/gguf_settings.py.
std::string their_file() {
  std::ifstream file(SFUMATO_TEST_DIR "/oracle/settings.gguf", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

Archive read(std::string bytes) { return read_tensor_file(test::memory_file("m.gguf", std::move(bytes))); }

void expect_refused(const std::string& bytes, const std::string& message) {
  EXPECT_THAT([&] { read(bytes); }, Fails(Fault::Input, message));
}

/// With another integer so many bytes after the last mention of `text`.
std::string changed(std::string_view text, size_t distance, uint64_t value, size_t bytes) {
  std::string file = their_file();
  const size_t start = file.rfind(text) + text.size() + distance;
  for (size_t place = 0; place < bytes; ++place) file.at(start + place) = static_cast<char>(value >> (8 * place));
  return file;
}

// Where the fields of a matrix's entry start.
constexpr size_t kRank = 0;
constexpr size_t kColumns = 4;
constexpr size_t kType = 20;
constexpr size_t kOffset = 24;

TEST(Gguf, KeepsSettingsAsTextAndPassesOverLists) {
  const Archive archive = read(their_file());
  EXPECT_EQ(archive.format, "gguf");
  EXPECT_EQ(archive.metadata, (Metadata{{"general.architecture", "sd1"},
                                        {"general.alignment", "64"},
                                        {"u8", "255"},
                                        {"i8", "-128"},
                                        {"u16", "65535"},
                                        {"i16", "-32768"},
                                        {"u32", "4294967295"},
                                        {"i32", "-2147483648"},
                                        {"u64", "18446744073709551615"},
                                        {"i64", "-9223372036854775808"},
                                        {"f32", "0.1"},
                                        {"f64", "0.1"},
                                        {"bool", "true"},
                                        {"text", "вес"}}));
}

TEST(Gguf, ListsShapesOutermostFirstAndRestoresRecordedOnes) {
  const Archive archive = read(their_file());
  EXPECT_THAT(archive.tensors.at("matrix").info.dims, ElementsAre(2, 3));
  EXPECT_EQ(archive.tensors.at("matrix").info.dtype, DType::F16);
  EXPECT_EQ(archive.tensors.at("matrix").offset % 64, 0);
  EXPECT_EQ(archive.tensors.at("position_ids").info.dtype, DType::I64);
  EXPECT_THAT(archive.tensors.at("filter").info.dims, ElementsAre(4, 4, 2, 2));
  EXPECT_EQ(stored_bytes(archive.tensors.at("filter").info), 68);
}

TEST(Gguf, DecodesAReadThatStartsAndEndsInsideBlocks) {
  const StoredTensor filter = read(their_file()).tensors.at("filter");
  std::array<float, 4> numbers{};
  filter.file->read(filter.offset + 30 * sizeof(float), std::as_writable_bytes(std::span(numbers)));
  EXPECT_THAT(numbers, ElementsAre(30, 31, -127, 33));
}

TEST(Gguf, TakesVersionsTwoAndThreeOnly) {
  EXPECT_EQ(read(changed("GGUF", 0, 2, 4)).tensors.size(), 3);
  expect_refused(changed("GGUF", 0, 1, 4), "m.gguf is a GGUF file of version 1");
  expect_refused(changed("GGUF", 0, 4, 4), "of version 4");
  expect_refused(changed("GGUF", 0, 3 << 24, 4), "for big-endian machines");
}

TEST(Gguf, NamesATypeThatItCannotDecode) {
  expect_refused(changed("matrix", kType, 23, 4), R"(tensor "matrix" has the GGUF type IQ4_XS)");
  expect_refused(changed("matrix", kType, 999, 4), "the GGUF type number 999");
}

TEST(Gguf, SaysThatAFileIsTruncatedWhereverItIsCut) {
  const std::string whole = their_file();
  const StoredTensor last = read(whole).tensors.at("position_ids");
  const size_t end = last.offset + byte_count(last.info);
  for (size_t bytes = 4; bytes < end; ++bytes) expect_refused(whole.substr(0, bytes), "m.gguf is truncated");
  // Some writers do not pad the last tensor.
  EXPECT_EQ(read(whole.substr(0, end)).tensors.size(), 3);
}

TEST(Gguf, RefusesDamage) {
  constexpr uint64_t kHuge = ~uint64_t{0};
  expect_refused(changed("GGUF", 4, kHuge, 8), "has over 100000 tensors and settings");
  expect_refused(changed("GGUF", 12, kHuge, 8), "has over 100000 tensors and settings");
  expect_refused(changed("text", 4, kHuge, 8), "claims 18446744073709551615 bytes");
  expect_refused(changed("bool", 0, 13, 4), "a setting has the unknown type 13");
  expect_refused(changed("numbers", 8, kHuge, 8), "a list in it is too long");
  expect_refused(changed("general.alignment", 4, 0, 4), "its alignment is 0");
  expect_refused(changed("general.alignment", 4, 48, 4), "its alignment is 48");
  expect_refused(changed("orig_shape.filter", 16, 5, 4), "which cannot have been");
  expect_refused(changed("matrix", kRank, 17, 4), "has 17 dimensions");
  expect_refused(changed("matrix", kColumns, kHuge, 8), "has an invalid shape");
  expect_refused(changed("matrix", kColumns, uint64_t{1} << 56, 8), "has an invalid shape");
  expect_refused(changed("matrix", kType, 8, 4), "has an invalid shape");  // Six numbers fill no block.
  expect_refused(changed("matrix", kOffset, 32, 8), "has an invalid offset");
  expect_refused(changed("matrix", kOffset, 64, 8), "overlaps the one before it");

  std::string repeated = changed("orig_shape.filte", 0, 'x', 1);
  expect_refused(repeated.replace(repeated.rfind("matrix"), 6, "filter"), R"(two tensors named "filter")");
}

}  // namespace
}  // namespace sfumato::formats
