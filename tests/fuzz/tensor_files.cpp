#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/memory_source.h"
#include "checkpoint/embedding.h"
#include "formats/gguf.h"
#include "formats/quantised.h"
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
    if (!tensor.info.blocks) continue;
    std::vector<std::byte> blocks(formats::stored_bytes(tensor.info));
    formats::read_blocks(tensor, 0, blocks);
  }
}

std::string gguf_of(const TensorInfo& info, formats::GgufDialect dialect) {
  const auto tensor = [](const char* name, const TensorInfo& its) {
    const std::vector bytes(formats::stored_bytes(its), std::byte{0x35});
    return formats::TensorToWrite{name, its, [bytes](const formats::Sink& sink) { sink(bytes); }};
  };
  const std::array tensors{tensor("emb_params", info), tensor("v_pred", {DType::F16, {0}})};
  std::string file;
  formats::write_gguf(tensors, {{"general.architecture", "sd1"}}, dialect, [&](std::span<const std::byte> piece) {
    file.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });
  return file;
}

/// Each type of block in each dialect, and a file by another writer with every type of setting.
std::vector<std::string> gguf_seeds() {
  std::vector<std::string> seeds = fixtures("oracle", ".gguf");
  for (int number = 0; number <= static_cast<int>(BlockType::Q2_K); ++number) {
    const auto type = static_cast<BlockType>(number);
    seeds.push_back(gguf_of({DType::F32, {1, 256}, type}, formats::GgufDialect::StableDiffusionCpp));
    seeds.push_back(gguf_of({DType::F32, {16, 8, 2, 2}, type}, formats::GgufDialect::ComfyUi));
  }
  return seeds;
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

const Target gguf{[](std::string_view input) {
                    if (const auto archive = formats::read_gguf(file_of(input))) use(*archive);
                  },
                  gguf_seeds};

}  // namespace sfumato::fuzz
