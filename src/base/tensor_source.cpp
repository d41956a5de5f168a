#include "base/tensor_source.h"

#include "base/error.h"

namespace sfumato {

std::string TensorSource::describe(std::string_view name) const { return fmt::format("tensor '{}'", name); }

const TensorInfo& TensorSource::info(std::string_view name) const {
  const TensorInfo* found = find(name);
  ensure(found != nullptr, "there is no tensor '{}'", name);
  return *found;
}

std::vector<float> TensorSource::read_floats(std::string_view name) const {
  std::vector<float> values(element_count(info(name).dims));
  read_floats(name, 0, values);
  return values;
}

void TensorSource::read_floats(std::string_view name, int64_t first, std::span<float> out) const {
  const DType dtype = info(name).dtype;
  std::vector<std::byte> stored(out.size() * size_of(dtype));
  read(name, first * size_of(dtype), stored);
  decode_floats(dtype, stored, out);
}

}  // namespace sfumato
