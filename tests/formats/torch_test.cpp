#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <numeric>
#include <random>

#include "formats/strided.h"
#include "formats/tensor_file.h"
#include "support/fails.h"
#include "support/seeded_files.h"

namespace sfumato::formats {
namespace {

using namespace std::string_literals;
using test::Fails;
using testing::ElementsAre;
using testing::Key;
using testing::Pair;

std::string fixture(const std::string& name) {
  std::ifstream file(SFUMATO_TEST_DIR "/oracle/pickles/" + name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Archive read(std::string bytes) { return read_tensor_file(test::memory_file("m.ckpt", std::move(bytes))); }

void expect_refused(const std::string& bytes, const std::string& message) {
  EXPECT_THAT([&] { read(bytes); }, Fails(Fault::Input, message));
}

std::string bytes_of(const StoredTensor& tensor, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  tensor.file->read(tensor.offset + offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::map<std::string, std::string> contents(const Archive& archive) {
  std::map<std::string, std::string> all;
  for (const auto& [name, tensor] : archive.tensors) {
    all[name] = fmt::format("{} {} {}", name_of(tensor.info.dtype), to_string(tensor.info.dims),
                            bytes_of(tensor, 0, byte_count(tensor.info)));
  }
  return all;
}

TEST(TorchFiles, HoldWhatTorchSaved) {
  for (const std::string name :
       {"checkpoint.zip", "checkpoint.legacy", "checkpoint.protocol-5", "embedding.zip", "upscaler.zip",
        "upscaler.legacy", "upscaler.zip64", "merged.zip", "bare.zip", "module.zip"}) {
    const Archive twin = read(fixture(name.substr(0, name.find('.')) + ".safetensors"));
    EXPECT_EQ(contents(read(fixture(name + ".pt"))), contents(twin)) << name;
  }
}

TEST(TorchFiles, GiveWhatIsAtTheTopAsMetadata) {
  EXPECT_EQ(read(fixture("checkpoint.zip.pt")).format, "pytorch");
  EXPECT_THAT(read(fixture("checkpoint.zip.pt")).metadata,
              ElementsAre(Pair("epoch", "6"), Pair("global_step", "8590809592"), Pair("offset", "-3"),
                          Pair("pytorch-lightning_version", "1.4.2")));
}

TEST(TorchFiles, ThatCannotBeUsedSayWhy) {
  expect_refused(fixture("complex.zip.pt"), R"("a" has the type "torch.ComplexFloatStorage", which is not supported)");
  expect_refused(fixture("sparse.zip.pt"), R"("a" has the type "sparse_tensor")");
  expect_refused(fixture("negated.zip.pt"), R"("a" has the type "lazy view")");
  expect_refused(fixture("tensorless.zip.pt"), "m.ckpt is a PyTorch file with no named tensors");
  expect_refused(fixture("upscaler.deflated.pt"), "has been zipped again");

  const auto renamed = [](std::string bytes, const std::string& from, const std::string& to) {
    return bytes.replace(bytes.rfind(from), from.size(), to);
  };
  expect_refused(renamed(fixture("bare.zip.pt"), "data.pkl", "read.txt"), "is a zip archive. Unpack it");
  expect_refused(renamed(fixture("bare.zip.pt"), "data/0", "data/9"), R"(lacks the storage "0")");
  expect_refused(renamed(fixture("upscaler.zip.pt"), "data/0", "data/1"), "two members named");
}

TEST(TorchFiles, ThatAreCutShortSaySo) {
  for (const char* name : {"upscaler.zip.pt", "upscaler.legacy.pt"}) {
    const std::string whole = fixture(name);
    for (size_t size = 14; size < whole.size(); size += 3) expect_refused(whole.substr(0, size), "is truncated");
  }
  const std::string whole = fixture("checkpoint.legacy.pt");
  expect_refused(whole.substr(0, whole.size() - 9),
                 fmt::format("should have {} bytes but has {}", whole.size(), whole.size() - 9));
}

// Pickles that no pickler writes, spelt in the opcodes of Python's pickletools.

std::string text(const std::string& value) { return "\x8c"s + static_cast<char>(value.size()) + value; }
std::string integer(int64_t value) { return "\x8a\x08"s + std::string(reinterpret_cast<const char*>(&value), 8); }
std::string repeated(const std::string& piece, size_t count) {
  std::string all;
  while (count-- > 0) all += piece;
  return all;
}
std::string tuple(const Dims& values) {
  std::string items;
  for (const int64_t value : values) items += integer(value);
  return "(" + items + "t";
}

/// A view of the eight bytes that `legacy_file` stores.
std::string tensor(int64_t offset = 0, const Dims& dims = {8}, const Dims& strides = {1}) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nByteStorage\n" + text("k") + text("cpu") +
         integer(8) + "NtQ" + integer(offset) + tuple(dims) + tuple(strides) + "tR";
}

std::string legacy_file(const std::string& object) {
  return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N." + object + ".]" + text("k") + "a." +
         integer(8).substr(2) + "01234567";
}

TEST(Pickles, RunNothing) {
  const std::string call = "cposix\nabort\n)R";
  EXPECT_THAT(read(legacy_file("}(" + text("a") + call + text("b") + tensor() + "u")).tensors, ElementsAre(Key("b")));
}

TEST(Pickles, KeepTensorsWithinTheirStorage) {
  EXPECT_EQ(contents(read(legacy_file(tensor(1, {2, 2}, {1, 5})))).at(""), "u8 [2, 2] 1627");
  expect_refused(legacy_file(tensor(2, {2, 2}, {1, 5})), "reaches past the 8 bytes of its storage");
  expect_refused(legacy_file(tensor(8, {}, {})), "reaches past");
  expect_refused(legacy_file(tensor(0, {257}, {int64_t{1} << 56})), "reaches past");
  expect_refused(legacy_file(tensor(-1)), "invalid offset");
  expect_refused(legacy_file(tensor(7, {8}, {-1})), "invalid stride");
  expect_refused(legacy_file(tensor(0, {8}, {})), "invalid stride");
  expect_refused(legacy_file(tensor(0, {1 << 30, 1 << 30, 1 << 30}, {0, 0, 0})), "invalid shape");
  expect_refused(legacy_file(tensor(0, Dims(17, 1), Dims(17, 1))), "invalid shape");
}

TEST(Pickles, ThatMakeNoSenseAreDamaged) {
  for (const std::string object : {"", "N(", "NNa", "}Ns", "}(Nu", "t", "NNb", "h\x01", "Nr\xff\xff\xff\x7f", "\xff"}) {
    expect_refused(legacy_file(object), "its pickle makes no sense at byte");
  }
}

TEST(Pickles, AreHeldToLimits) {
  const auto nested = [](size_t depth, const std::string& key) {
    return legacy_file(repeated("}" + text(key), depth) + tensor() + repeated("s", depth));
  };
  EXPECT_EQ(read(nested(32, "a")).tensors.size(), 1);
  expect_refused(nested(33, "a"), "over 32 levels of nesting");
  expect_refused(nested(5, std::string(250, 'a')), "over 1024 bytes in a tensor's name");
  expect_refused(legacy_file(repeated("(", 4'000'000)), "over 4000000 instructions");
  expect_refused(legacy_file(repeated("]", 1'000'001)), "over 1000000 values");

  // Each dict holds the one before it twice, by way of the memo.
  const std::string doubling = repeated(
      "q\x01"
      "0}(" +
          text("a") + "h\x01" + text("b") + "h\x01u",
      30);
  expect_refused(legacy_file(tensor() + doubling), "over 100000 tensors");
  expect_refused(legacy_file(tensor() + "0}" + doubling), "over 1000000 paths");
  // Baggage may nest as deep as it likes, since it is never followed.
  const std::string deep = "}(" + text("a") + "N" + repeated("\x85", 100'000) + text("b") + tensor() + "u";
  EXPECT_EQ(read(legacy_file(deep)).tensors.size(), 1);
}

/// Remembers how much is asked of it.
class Watched final : public ByteSource {
 public:
  explicit Watched(std::string bytes) : file_(test::memory_file("m", std::move(bytes))) {}
  const std::string& name() const override { return file_->name(); }
  uint64_t size() const override { return file_->size(); }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    bytes_read += out.size();
    file_->read(offset, out);
  }

  mutable uint64_t bytes_read = 0;

 private:
  std::shared_ptr<const ByteSource> file_;
};

TEST(Strides, AreHonouredInAnyRange) {
  std::mt19937 random(1);
  std::string storage(1 << 18, '\0');
  std::ranges::generate(storage, [&] { return static_cast<char>(random()); });
  const auto file = test::memory_file("m", storage);
  for (int round = 0; round < 300; ++round) {
    Dims dims(1 + random() % 4), strides(dims.size());
    std::ranges::generate(dims, [&] { return 1 + random() % 5; });
    std::ranges::generate(strides, [&] { return random() % (random() % 2 == 0 ? 6 : 4000); });
    std::string expected;
    for (int64_t element = 0; element < element_count(dims); ++element) {
      int64_t at = 0;
      for (int64_t rest = element, dim = std::ssize(dims) - 1; dim >= 0; rest /= dims[dim--]) {
        at += rest % dims[dim] * strides[dim];
      }
      expected += storage.substr(3 + 4 * at, 4);
    }
    const StoredTensor view = in_row_major_order({{DType::F32, dims}, file, 3}, strides);
    const size_t offset = random() % expected.size();
    const size_t size = random() % (expected.size() - offset + 1);
    ASSERT_EQ(bytes_of(view, offset, size), expected.substr(offset, size)) << to_string(dims) << to_string(strides);
  }
}

TEST(Strides, DoNotMakeAFewRowsCostAWholeMatrix) {
  const auto file = std::make_shared<Watched>(std::string(64 * 8192 * 2, 'x'));
  bytes_of(in_row_major_order({{DType::F16, {8192, 64}}, file}, {1, 8192}), 0, 32 * 64 * 2);
  EXPECT_EQ(file->bytes_read, 32 * 64 * 2);
}

}  // namespace
}  // namespace sfumato::formats
