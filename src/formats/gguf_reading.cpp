#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "formats/byte_reader.h"
#include "formats/damage.h"
#include "formats/gguf.h"
#include "formats/gguf_format.h"
#include "formats/quantised.h"

namespace sfumato::formats {
namespace {

using gguf::ValueType;

constexpr uint64_t kMaxNameBytes = 65'535;
constexpr uint64_t kMaxAlignment = 1 << 20;
constexpr int kMaxNesting = 8;

/// Zero for text and lists.
size_t bytes_of(ValueType type) {
  constexpr std::array<size_t, 13> kBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return kBytes[static_cast<size_t>(type)];
}

bool is_integer(ValueType type) { return type <= ValueType::I32 || type == ValueType::U64 || type == ValueType::I64; }

std::string text_of(ValueType type, uint64_t bits) {
  switch (type) {
    case ValueType::I8: return std::to_string(static_cast<int8_t>(bits));
    case ValueType::I16: return std::to_string(static_cast<int16_t>(bits));
    case ValueType::I32: return std::to_string(static_cast<int32_t>(bits));
    case ValueType::I64: return std::to_string(static_cast<int64_t>(bits));
    case ValueType::F32: return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case ValueType::F64: return fmt::format("{}", std::bit_cast<double>(bits));
    case ValueType::Bool: return bits != 0 ? "true" : "false";
    default: return std::to_string(bits);
  }
}

std::string name_of_unsupported(uint64_t type) {
  constexpr std::pair<uint64_t, const char*> kNames[] = {
      {9, "Q8_1"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"},
      {21, "IQ3_S"}, {22, "IQ2_S"}, {23, "IQ4_XS"},  {29, "IQ1_M"},  {34, "TQ1_0"},   {35, "TQ2_0"}, {39, "MXFP4"}};
  for (const auto& [number, name] : kNames) {
    if (number == type) return name;
  }
  return fmt::format("number {}", type);
}

uint64_t numbers_in(const Dims& dims) { return byte_count({DType::U8, dims}); }

class HeaderReader {
 public:
  explicit HeaderReader(const std::shared_ptr<const ByteSource>& file)
      : file_(file), reader_(*file, {0, std::min(file->size(), kMaxHeaderBytes)}) {}

  Archive read() && {
    reader_.skip(gguf::kMagic.size());
    check_version(reader_.integer(4));
    const uint64_t tensors = reader_.integer(8);
    const uint64_t settings = reader_.integer(8);
    if (tensors > kMaxArchiveEntries || settings > kMaxArchiveEntries - tensors) {
      past_limit(*file_, kMaxArchiveEntries, "tensors and settings");
    }
    for (uint64_t index = 0; index < settings; ++index) read_setting();
    for (uint64_t index = 0; index < tensors; ++index) read_entry();
    place_tensors(round_up(reader_.position(), alignment_));
    return std::move(archive_);
  }

 private:
  struct Entry {
    std::string name;
    TensorInfo info;
    /// From the start of the data.
    uint64_t offset = 0;
  };

  void check_version(uint64_t version) const {
    if (version == gguf::kVersion || version == gguf::kVersion - 1) return;
    const bool is_big_endian = version != 0 && version % 0x10000 == 0;
    fail(Fault::Input, "{} is a GGUF file {}, which is not supported. Use one of version 2 or 3, little-endian.",
         file_->name(), is_big_endian ? "for big-endian machines" : fmt::format("of version {}", version));
  }

  std::string read_text(uint64_t most) {
    const uint64_t bytes = reader_.integer(8);
    if (bytes > most) damaged(*file_, "the text at byte {} claims {} bytes", reader_.position(), bytes);
    return reader_.text(bytes);
  }

  ValueType read_type() {
    const uint64_t type = reader_.integer(4);
    if (type > static_cast<uint64_t>(ValueType::F64)) damaged(*file_, "a setting has the unknown type {}", type);
    return static_cast<ValueType>(type);
  }

  void read_setting() {
    const std::string key = read_text(kMaxNameBytes);
    const ValueType type = read_type();
    if (type == ValueType::String) {
      archive_.metadata[key] = read_text(kMaxHeaderBytes);
    } else if (type != ValueType::Array) {
      const uint64_t bits = reader_.integer(bytes_of(type));
      if (key == "general.alignment") set_alignment(bits);
      archive_.metadata[key] = text_of(type, bits);
    } else if (key.starts_with(gguf::kShapeKey)) {
      const std::string tensor = key.substr(gguf::kShapeKey.size());
      const ValueType element = read_type();
      if (!is_integer(element)) damaged(*file_, "{} is not a list of whole numbers", json_string(key));
      shapes_[tensor] = read_extents(tensor, reader_.integer(8), bytes_of(element));
    } else {
      skip_list(0);
    }
  }

  void set_alignment(uint64_t bytes) {
    if (!std::has_single_bit(bytes) || bytes > kMaxAlignment) damaged(*file_, "its alignment is {}", bytes);
    alignment_ = bytes;
  }

  void skip_list(int depth) {
    const ValueType type = read_type();
    const uint64_t count = reader_.integer(8);
    if (count > kMaxHeaderBytes || depth == kMaxNesting) damaged(*file_, "a list in it is too long or too deep");
    if (bytes_of(type) > 0) return reader_.skip(count * bytes_of(type));
    for (uint64_t index = 0; index < count; ++index) {
      type == ValueType::String ? reader_.skip(reader_.integer(8)) : skip_list(depth + 1);
    }
  }

  Dims read_extents(const std::string& tensor, uint64_t rank, size_t bytes_each) {
    if (rank > kMaxTensorRank) damaged(*file_, "tensor {} has {} dimensions", json_string(tensor), rank);
    Dims dims(rank);
    for (int64_t& extent : dims) {
      const uint64_t stated = reader_.integer(bytes_each);
      if (stated > kMaxElements) damaged(*file_, "tensor {} has an invalid shape", json_string(tensor));
      extent = static_cast<int64_t>(stated);
    }
    return dims;
  }

  void read_entry() {
    std::string name = read_text(kMaxNameBytes);
    Dims dims = read_extents(name, reader_.integer(4), 8);
    std::ranges::reverse(dims);  // ggml lists the innermost first.
    const uint64_t number = reader_.integer(4);
    const uint64_t offset = reader_.integer(8);

    const auto type = std::ranges::find(gguf::kTensorTypes, number, &gguf::TensorType::number);
    if (type == gguf::kTensorTypes.end()) {
      fail(
          Fault::Input,
          "{}: tensor {} has the GGUF type {}, which is not supported. Use a version in F16, Q8_0, Q5, Q4 or a K type.",
          file_->name(), json_string(name), name_of_unsupported(number));
    }
    const uint64_t numbers = numbers_in(dims);
    if (numbers > kMaxElements || (type->blocks && numbers % layout_of(*type->blocks).numbers != 0)) {
      damaged(*file_, "tensor {} has an invalid shape", json_string(name));
    }
    if (offset > kMaxElements || offset % alignment_ != 0) {
      damaged(*file_, "tensor {} has an invalid offset", json_string(name));
    }
    if (const auto recorded = shapes_.find(name); recorded != shapes_.end()) {
      if (numbers_in(recorded->second) != numbers) {
        damaged(*file_, "tensor {} is {}, which cannot have been {}", json_string(name), to_string(dims),
                to_string(recorded->second));
      }
      dims = recorded->second;
    }
    entries_.push_back({std::move(name), {type->dtype, std::move(dims), type->blocks}, offset});
  }

  void place_tensors(uint64_t data_start) {
    std::ranges::sort(entries_, {}, [](const Entry& each) { return std::pair(each.offset, stored_bytes(each.info)); });
    uint64_t end = 0;
    for (const auto& [name, info, offset] : entries_) {
      const uint64_t start = data_start + offset;
      if (start < end) damaged(*file_, "tensor {} overlaps the one before it", json_string(name));
      end = start + stored_bytes(info);
      StoredTensor tensor =
          info.blocks ? in_blocks(*info.blocks, info.dims, file_, start) : StoredTensor{info, file_, start};
      if (!archive_.tensors.emplace(name, std::move(tensor)).second) {
        damaged(*file_, "it has two tensors named {}", json_string(name));
      }
    }
    if (end > file_->size()) truncated(*file_, "at least ", end);
  }

  std::shared_ptr<const ByteSource> file_;
  ByteReader reader_;
  Archive archive_{.name = file_->name(), .format = "gguf"};
  uint64_t alignment_ = gguf::kUsualAlignment;
  std::map<std::string, Dims> shapes_;
  std::vector<Entry> entries_;
};

}  // namespace

std::optional<Archive> read_gguf(const std::shared_ptr<const ByteSource>& file) {
  std::string start(std::min<uint64_t>(file->size(), gguf::kMagic.size()), '\0');
  file->read(0, std::as_writable_bytes(std::span(start)));
  if (start != gguf::kMagic) return std::nullopt;
  return HeaderReader(file).read();
}

}  // namespace sfumato::formats
