#include "formats/recoding.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/quantisation.h"
#include "formats/quantised.h"

namespace sfumato::formats {
namespace {

/// Whole blocks of every type.
constexpr int64_t kPieceNumbers = 1 << 20;
/// Bounds the memory on a machine with many cores.
constexpr int64_t kMostPiecesAtOnce = 8;

uint64_t bytes_for(int64_t numbers, const TensorInfo& like) {
  return stored_bytes({like.dtype, {numbers}, like.blocks});
}

std::vector<std::byte> recode_piece(const TensorSource& source, const std::string& name, const TensorInfo& to,
                                    int64_t first, int64_t count) {
  const TensorInfo& from = source.info(name);
  if (from.dtype == to.dtype && (!to.blocks || from.blocks == to.blocks)) {
    std::vector<std::byte> bytes(bytes_for(count, to));
    if (!to.blocks) source.read(name, bytes_for(first, to), bytes);
    if (!to.blocks || source.read_blocks(name, bytes_for(first, to), bytes)) return bytes;
  }
  std::vector<float> values(count);
  source.read_floats(name, first, values);
  return recode_values(source, name, std::move(values), to);
}

}  // namespace

TensorInfo stored_as(DType type, Dims dims) {
  if (!is_quantised(type)) return {type, std::move(dims)};
  return {DType::F32, std::move(dims), type == DType::Q8 ? BlockType::Q8_0 : BlockType::Q4_0};
}

void recode(const TensorSource& source, const std::string& name, const TensorInfo& to, Workers& workers,
            const Sink& sink) {
  const int64_t numbers = element_count(source.info(name).dims);
  const int64_t at_once = std::min<int64_t>(workers.count(), kMostPiecesAtOnce);
  for (int64_t start = 0; start < numbers; start += at_once * kPieceNumbers) {
    std::vector<std::vector<std::byte>> pieces(std::min(at_once, ceil_div(numbers - start, kPieceNumbers)));
    workers.for_each(std::ssize(pieces), [&](int64_t index, int /*worker*/) {
      const int64_t first = start + index * kPieceNumbers;
      pieces[index] = recode_piece(source, name, to, first, std::min(kPieceNumbers, numbers - first));
    });
    for (const std::vector<std::byte>& piece : pieces) sink(piece);
  }
}

std::vector<std::byte> recode_values(const TensorSource& source, const std::string& name, std::vector<float> values,
                                     const TensorInfo& to) {
  std::vector<std::byte> bytes(bytes_for(std::ssize(values), to));
  const DType type = !to.blocks ? to.dtype : (to.blocks == BlockType::Q8_0 ? DType::Q8 : DType::Q4);
  ensure(stored_as(type, {}).blocks == to.blocks, "there is no quantiser for the blocks of '{}'", name);
  if (to.blocks) {
    if (encode_blocks(type, values, bytes)) return bytes;
  } else {
    encode_floats(type, values, bytes);
    decode_floats(type, bytes, values);
    if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return bytes;
  }
  fail(Fault::Input, "{} is not finite as {}. Use --weights f32, or download the model again.", source.describe(name),
       name_of(type));
}

}  // namespace sfumato::formats
