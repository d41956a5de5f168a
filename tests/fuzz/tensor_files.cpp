#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/memory_source.h"
#include "checkpoint/embedding.h"
#include "formats/safetensors.h"
#include "formats/tensor_file.h"
#include "fuzz/targets.h"

namespace sfumato::fuzz {
namespace {

std::shared_ptr<ByteSource> file_of(std::string_view input) {
  return std::make_shared<MemorySource>("input", std::as_bytes(std::span(input)));
}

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

const Target safetensors{[](std::string_view input) { use(formats::read_safetensors(file_of(input))); },
                         [] {
                           std::vector<std::string> seeds = fixtures("oracle/pickles", ".safetensors");
                           seeds.push_back(formats::safetensors_header({}, {{"modelspec.title", "a\n\"b\""}}));
                           return seeds;
                         }};

const Target pickle{[](std::string_view input) { use(formats::read_tensor_file(file_of(input))); },
                    [] { return fixtures("oracle/pickles", ".pt"); }};

}  // namespace sfumato::fuzz
