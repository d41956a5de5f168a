#include "checkpoint/tensor_views.h"

#include <vector>

#include "base/error.h"
#include "formats/json.h"
#include "formats/quantised.h"

namespace sfumato::checkpoint {

const TensorViews::View& TensorViews::view(std::string_view name) const {
  const auto found = views_.find(name);
  ensure(found != views_.end(), "there is no tensor '{}'", name);
  return found->second;
}

std::vector<std::string> TensorViews::names() const {
  std::vector<std::string> all;
  all.reserve(views_.size());
  for (const auto& entry : views_) all.push_back(entry.first);
  return all;
}

std::string TensorViews::describe(std::string_view name) const {
  return fmt::format("{}: tensor {}", view(name).tensor.file->name(), formats::json_string(view(name).stored_name));
}

const TensorInfo* TensorViews::find(std::string_view name) const {
  const auto found = views_.find(name);
  return found == views_.end() ? nullptr : &found->second.tensor.info;
}

bool TensorViews::read_blocks(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const {
  const formats::StoredTensor& tensor = view(name).tensor;
  if (tensor.info.blocks) formats::read_blocks(tensor, byte_offset, out);
  return tensor.info.blocks.has_value();
}

void TensorViews::read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const {
  const auto& [tensor, stored_name, transposed] = view(name);
  const uint64_t bytes = formats::byte_count(tensor.info);
  ensure(byte_offset <= bytes && out.size() <= bytes - byte_offset, "a read goes past the end of '{}'", name);
  if (!transposed) return tensor.file->read(tensor.offset + byte_offset, out);

  // Any row touches the whole matrix. The only one is a projection of a few megabytes.
  std::vector<std::byte> stored(bytes);
  tensor.file->read(tensor.offset, stored);
  const uint64_t size = size_of(tensor.info.dtype);
  const uint64_t rows = tensor.info.dims[0];
  const uint64_t columns = tensor.info.dims[1];
  for (uint64_t at = byte_offset; std::byte & byte : out) {
    const uint64_t element = at / size;
    byte = stored[(element % columns * rows + element / columns) * size + at % size];
    ++at;
  }
}

}  // namespace sfumato::checkpoint
