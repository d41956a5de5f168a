#include <algorithm>
#include <array>

#include "base/error.h"
#include "checkpoint/embedding.h"
#include "formats/safetensors.h"
#include "formats/tensor_file.h"
#include "fuzz/targets.h"

namespace sfumato::fuzz {
namespace {

/// As strict as a real file: a read outside it is our own bug.
class Input final : public ByteSource {
 public:
  explicit Input(std::string_view bytes) : bytes_(std::as_bytes(std::span(bytes))) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size() && out.size() <= size() - offset, "a read leaves the file");
    std::ranges::copy(bytes_.subspan(offset, out.size()), out.begin());
  }

 private:
  std::string name_ = "input";
  std::span<const std::byte> bytes_;
};

void use(const formats::Archive& archive) {
  accepts([&] { checkpoint::read_embedding(archive); });
  // A tensor's first and last bytes are the nearest and furthest in its file, whatever its strides.
  std::array<std::byte, 101> piece{};
  for (const auto& [name, tensor] : archive.tensors) {
    const uint64_t bytes = formats::byte_count(tensor.info);
    const auto out = std::span(piece).first(std::min<uint64_t>(bytes, piece.size()));
    tensor.file->read(tensor.offset, out);
    tensor.file->read(tensor.offset + bytes - out.size(), out);
  }
}

}  // namespace

const Target safetensors{[](std::string_view input) { use(formats::read_safetensors(std::make_shared<Input>(input))); },
                         [] {
                           std::vector<std::string> seeds = fixtures("oracle/pickles", ".safetensors");
                           seeds.push_back(formats::safetensors_header({}, {{"modelspec.title", "a\n\"b\""}}));
                           return seeds;
                         }};

const Target pickle{[](std::string_view input) { use(formats::read_tensor_file(std::make_shared<Input>(input))); },
                    [] { return fixtures("oracle/pickles", ".pt"); }};

}  // namespace sfumato::fuzz
