#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/gguf_format.h"
#include "formats/quantised.h"

namespace sfumato::formats {
namespace {

using gguf::ValueType;

/// Of the blocks' layouts, which ggml has not changed since 2023.
constexpr uint64_t kQuantisationVersion = 2;

/// The shape that the file's table gives.
Dims listed_dims(GgufDialect dialect, const Dims& dims) {
  constexpr int64_t kRow = 256;
  const int64_t rows = element_count(dims) / kRow;
  const bool is_reshaped = dialect == GgufDialect::ComfyUi && dims.size() > 1 && rows > 1 &&
                           element_count(dims) % kRow == 0 && dims.back() % kRow != 0;
  return is_reshaped ? Dims{rows, kRow} : dims;
}

uint32_t type_number(const TensorInfo& info) {
  const auto type = std::ranges::find_if(gguf::kTensorTypes, [&](const gguf::TensorType& each) {
    return each.dtype == info.dtype && each.blocks == info.blocks;
  });
  ensure(type != gguf::kTensorTypes.end(), "GGUF has no type {}", name_of(info.dtype));
  return type->number;
}

/// One of the header's two lists.
struct List {
  uint64_t count = 0;
  std::string bytes;

  void integer(uint64_t value, int size) {
    for (int place = 0; place < size; ++place) bytes += static_cast<char>(value >> (8 * place));
  }
  void text(std::string_view value) {
    integer(value.size(), 8);
    bytes += value;
  }
  void type(ValueType value) { integer(static_cast<uint64_t>(value), 4); }
  void begin_entry(std::string_view name) {
    ++count;
    text(name);
  }
};

List list_settings(std::span<const TensorToWrite> tensors, const Metadata& metadata, GgufDialect dialect) {
  List list;
  for (const auto& [key, value] : metadata) {
    list.begin_entry(key);
    list.type(ValueType::String);
    list.text(value);
  }
  list.begin_entry("general.quantization_version");
  list.type(ValueType::U32);
  list.integer(kQuantisationVersion, 4);
  for (const TensorToWrite& tensor : tensors) {
    const Dims& dims = tensor.info.dims;
    if (listed_dims(dialect, dims) == dims) continue;
    list.begin_entry(std::string(gguf::kShapeKey) + tensor.name);
    list.type(ValueType::Array);
    list.type(ValueType::I32);
    list.integer(dims.size(), 8);
    for (const int64_t extent : dims) list.integer(extent, 4);
  }
  return list;
}

List list_tensors(std::span<const TensorToWrite> tensors, GgufDialect dialect) {
  List list;
  uint64_t offset = 0;
  for (const auto& [name, info, produce] : tensors) {
    ensure(!info.blocks || can_hold_blocks(dialect, info.dims, *info.blocks), "'{}' has no rows of blocks", name);
    Dims dims = listed_dims(dialect, info.dims);
    std::ranges::reverse(dims);
    list.begin_entry(name);
    list.integer(dims.size(), 4);
    for (const int64_t extent : dims) list.integer(extent, 8);
    list.integer(type_number(info), 4);
    list.integer(offset, 8);
    offset += round_up(stored_bytes(info), gguf::kUsualAlignment);
  }
  return list;
}

void pad(uint64_t written, const Sink& sink) {
  constexpr std::array<std::byte, gguf::kUsualAlignment> kZeros{};
  sink(std::span(kZeros).first(round_up(written, gguf::kUsualAlignment) - written));
}

}  // namespace

bool can_hold_blocks(GgufDialect dialect, const Dims& dims, BlockType type) {
  return !dims.empty() && listed_dims(dialect, dims).back() % layout_of(type).numbers == 0;
}

void write_gguf(std::span<const TensorToWrite> tensors, const Metadata& metadata, GgufDialect dialect,
                const Sink& sink) {
  const List settings = list_settings(tensors, metadata, dialect);
  const List table = list_tensors(tensors, dialect);
  List header{.bytes = std::string(gguf::kMagic)};
  header.integer(gguf::kVersion, 4);
  header.integer(table.count, 8);
  header.integer(settings.count, 8);
  header.bytes += settings.bytes + table.bytes;
  sink(std::as_bytes(std::span(header.bytes)));
  pad(header.bytes.size(), sink);
  for (const TensorToWrite& tensor : tensors) {
    tensor.write_to(sink);
    pad(stored_bytes(tensor.info), sink);
  }
}

}  // namespace sfumato::formats
