#include "formats/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "formats/damage.h"
#include "formats/impostors.h"
#include "formats/json.h"
#include "formats/quantised.h"

namespace sfumato::formats {
namespace {

constexpr uint64_t kLengthBytes = 8;
constexpr std::string_view kMetadataKey = "__metadata__";

struct TypeName {
  std::string_view name;
  DType dtype;
};
constexpr std::array<TypeName, 12> kTypeNames{{{"F64", DType::F64},
                                               {"F32", DType::F32},
                                               {"F16", DType::F16},
                                               {"BF16", DType::BF16},
                                               {"F8_E4M3", DType::F8E4M3},
                                               {"F8_E5M2", DType::F8E5M2},
                                               {"I64", DType::I64},
                                               {"I32", DType::I32},
                                               {"I16", DType::I16},
                                               {"I8", DType::I8},
                                               {"U8", DType::U8},
                                               {"BOOL", DType::Bool}}};

std::string read_header(const ByteSource& file) {
  std::array<char, kLengthBytes + 1> start{};
  file.read(0, std::as_writable_bytes(std::span(start).first(std::min<uint64_t>(file.size(), start.size()))));
  uint64_t length = 0;
  std::copy_n(start.begin(), kLengthBytes, reinterpret_cast<char*>(&length));

  // A length can look like any other format's magic number, so those are tried only when this is not safetensors.
  const bool opens_json = std::string_view("{ \t\r\n").find(start.back()) != std::string_view::npos;
  if (!opens_json || length > kMaxHeaderBytes) {
    refuse_failed_download(file);
    refuse_other_format(file);
    if (file.size() < start.size()) truncated(file, "at least ", start.size());
    if (start.back() == '{') damaged(file, "its header claims {} bytes, and the limit is {}", length, kMaxHeaderBytes);
    fail(Fault::Input, "{} is not a safetensors file, nor one that PyTorch saved. {}", file.name(), kGiveModel);
  }
  if (kLengthBytes + length > file.size()) truncated(file, "at least ", kLengthBytes + length);
  std::string header(length, '\0');
  file.read(kLengthBytes, std::as_writable_bytes(std::span(header)));
  return header;
}

/// What the header says of one tensor.
struct Entry {
  std::optional<DType> dtype;
  std::optional<Dims> dims;
  std::vector<uint64_t> offsets;
};

class HeaderParser {
 public:
  explicit HeaderParser(const ByteSource& file) : file_(file) {}

  void visit(std::span<const std::string> path, JsonType type, std::string_view text) {
    if (entries.size() + metadata.size() > kMaxArchiveEntries) {
      damaged(file_, "its header has over {} entries", kMaxArchiveEntries);
    }
    if (path.empty()) {
      if (type != JsonType::Object) damaged(file_, "its header is not a JSON object");
    } else if (path[0] == kMetadataKey) {
      // The format allows only strings here, but a number from a lax writer harms nothing.
      if (path.size() == 2 && !text.empty()) metadata[path[1]] = text;
    } else if (path.size() == 1) {
      const auto [place, is_new] = entries.try_emplace(path[0]);
      if (!is_new) damaged(file_, "it has two tensors named {}", json_string(path[0]));
      current_ = &place->second;
      require(type == JsonType::Object, path);
    } else if (path[1] == "dtype") {
      require(path.size() == 2 && type == JsonType::String, path);
      current_->dtype = dtype_named(text, path[0]);
    } else if (path[1] == "shape" || path[1] == "data_offsets") {
      visit_list(path, type, text);
    }
  }

  std::map<std::string, Entry> entries;
  Metadata metadata;

 private:
  void visit_list(std::span<const std::string> path, JsonType type, std::string_view text) {
    const bool is_shape = path[1] == "shape";
    if (path.size() == 2) {
      require(type == JsonType::Array, path);
      if (is_shape) current_->dims.emplace();
      return;
    }
    uint64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    require(type == JsonType::Unsigned && number <= kMaxElements, path);
    if (is_shape) {
      require(current_->dims->size() < kMaxTensorRank, path);
      current_->dims->push_back(static_cast<int64_t>(number));
    } else {
      require(current_->offsets.size() < 2, path);
      current_->offsets.push_back(number);
    }
  }

  DType dtype_named(std::string_view name, std::string_view tensor) const {
    const auto known = std::ranges::find(kTypeNames, name, &TypeName::name);
    if (known != kTypeNames.end()) return known->dtype;
    unsupported_type(file_, tensor, name);
  }

  void require(bool holds, std::span<const std::string> path) const {
    if (!holds)
      damaged(file_, "tensor {} has an invalid {}", json_string(path[0]), path.size() > 1 ? path[1] : "entry");
  }

  const ByteSource& file_;
  Entry* current_ = nullptr;
};

/// The tensors must cover the rest of the file exactly.
void check_tiling(const ByteSource& file, const StoredTensors& tensors, uint64_t data_start) {
  std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> spans;
  for (const auto& [name, tensor] : tensors) spans.emplace_back(tensor.offset, byte_count(tensor.info), name);
  std::ranges::sort(spans);
  uint64_t end = data_start;
  for (const auto& [offset, bytes, name] : spans) {
    if (offset != end) {
      damaged(file, "tensor {} {} the one before it", json_string(name), offset < end ? "overlaps" : "does not follow");
    }
    end += bytes;
  }
  if (end > file.size()) truncated(file, "", end);
  if (end < file.size()) damaged(file, "it should have {} bytes but has {}", end, file.size());
}

}  // namespace

Archive read_safetensors(const std::shared_ptr<const ByteSource>& file) {
  const std::string header = read_header(*file);
  HeaderParser parser(*file);
  const auto error = walk_json(header, std::bind_front(&HeaderParser::visit, &parser));
  if (error) damaged(*file, "its header cannot be read, since {}", *error);

  const uint64_t data_start = kLengthBytes + header.size();
  Archive archive{.name = file->name(), .metadata = std::move(parser.metadata)};
  for (auto& [name, entry] : parser.entries) {
    if (!entry.dtype || !entry.dims || entry.offsets.size() != 2) {
      damaged(*file, "tensor {} lacks its dtype, shape or data_offsets", json_string(name));
    }
    TensorInfo info{*entry.dtype, std::move(*entry.dims)};
    if (entry.offsets[0] + byte_count(info) != entry.offsets[1]) {
      damaged(*file, "tensor {} is {} of {}, which does not match its bytes {} to {}", json_string(name),
              to_string(info.dims), name_of(info.dtype), entry.offsets[0], entry.offsets[1]);
    }
    archive.tensors[name] = {std::move(info), file, data_start + entry.offsets[0]};
  }
  check_tiling(*file, archive.tensors, data_start);
  return archive;
}

std::string safetensors_header(std::span<const TensorToWrite> tensors, const Metadata& metadata) {
  std::vector<std::string> members;
  if (!metadata.empty()) {
    std::vector<std::string> pairs;
    for (const auto& [key, value] : metadata) pairs.push_back(json_string(key) + ":" + json_string(value));
    members.push_back(fmt::format(R"("{}":{{{}}})", kMetadataKey, fmt::join(pairs, ",")));
  }
  uint64_t offset = 0;
  for (const TensorToWrite& tensor : tensors) {
    ensure(!tensor.info.blocks, "safetensors has no type for the blocks of '{}'", tensor.name);
    const uint64_t end = offset + byte_count(tensor.info);
    members.push_back(fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                  json_string(tensor.name),
                                  std::ranges::find(kTypeNames, tensor.info.dtype, &TypeName::dtype)->name,
                                  fmt::join(tensor.info.dims, ","), offset, end));
    offset = end;
  }
  std::string json = fmt::format("{{{}}}", fmt::join(members, ","));
  json.resize(round_up(std::ssize(json), 8), ' ');
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(uint64_t{json.size()});
  return std::string(length.begin(), length.end()) + json;
}

void write_safetensors(std::span<const TensorToWrite> tensors, const Metadata& metadata, const Sink& sink) {
  const std::string header = safetensors_header(tensors, metadata);
  sink(std::as_bytes(std::span(header)));
  for (const TensorToWrite& tensor : tensors) tensor.write_to(sink);
}

void TensorToWrite::write_to(const Sink& sink) const {
  uint64_t written = 0;
  produce([&](std::span<const std::byte> piece) {
    written += piece.size();
    sink(piece);
  });
  ensure(written == stored_bytes(info), "tensor '{}' has {} bytes, but {} were produced", name, stored_bytes(info),
         written);
}

}  // namespace sfumato::formats
