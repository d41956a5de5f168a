#include "formats/quantised.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"

namespace sfumato::formats {
namespace {

class DecodedSource final : public ByteSource {
 public:
  DecodedSource(BlockType type, uint64_t size, std::shared_ptr<const ByteSource> file, uint64_t start)
      : type_(type), layout_(layout_of(type)), size_(size), file_(std::move(file)), start_(start) {}

  const std::string& name() const override { return file_->name(); }
  uint64_t size() const override { return size_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    constexpr uint64_t kLargestPiece = 256 << 10;
    ensure(offset <= size_ && out.size() <= size_ - offset, "a read goes past the end of a tensor in {}", name());
    std::vector<std::byte> stored;
    std::vector<float> values;
    while (!out.empty()) {
      const uint64_t skipped = offset % decoded_block();
      const uint64_t wanted = std::min<uint64_t>(out.size(), kLargestPiece - skipped);
      const int64_t blocks = ceil_div(skipped + wanted, decoded_block());
      stored.resize(blocks * layout_.bytes);
      values.resize(blocks * layout_.numbers);
      file_->read(place_of(offset), stored);
      decode_blocks(type_, stored, values);
      std::ranges::copy(std::as_bytes(std::span(values)).subspan(skipped, wanted), out.begin());
      offset += wanted;
      out = out.subspan(wanted);
    }
  }

  /// `byte_offset` counts from the block that decodes to `offset`.
  void read_stored(uint64_t offset, uint64_t byte_offset, std::span<std::byte> out) const {
    file_->read(place_of(offset) + byte_offset, out);
  }

 private:
  uint64_t decoded_block() const { return layout_.numbers * sizeof(float); }
  uint64_t place_of(uint64_t offset) const { return start_ + offset / decoded_block() * layout_.bytes; }

  BlockType type_;
  BlockLayout layout_;
  uint64_t size_;
  std::shared_ptr<const ByteSource> file_;
  uint64_t start_;
};

}  // namespace

StoredTensor in_blocks(BlockType type, Dims dims, std::shared_ptr<const ByteSource> file, uint64_t offset) {
  TensorInfo info{DType::F32, std::move(dims), type};
  auto decoded = std::make_shared<DecodedSource>(type, byte_count(info), std::move(file), offset);
  return {std::move(info), std::move(decoded)};
}

void read_blocks(const StoredTensor& tensor, uint64_t byte_offset, std::span<std::byte> out) {
  const uint64_t bytes = stored_bytes(tensor.info);
  ensure(tensor.info.blocks && byte_offset <= bytes && out.size() <= bytes - byte_offset,
         "a tensor in {} has no such blocks", tensor.file->name());
  static_cast<const DecodedSource&>(*tensor.file).read_stored(tensor.offset, byte_offset, out);
}

uint64_t stored_bytes(const TensorInfo& info) {
  if (!info.blocks) return byte_count(info);
  const BlockLayout layout = layout_of(*info.blocks);
  return byte_count(info) / size_of(info.dtype) / layout.numbers * layout.bytes;
}

}  // namespace sfumato::formats
