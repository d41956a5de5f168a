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
  const TensorInfo& tensor = info(name);
  std::vector<float> values(element_count(tensor.dims));
  std::vector<std::byte> stored(values.size() * size_of(tensor.dtype));
  read(name, 0, stored);
  decode_floats(tensor.dtype, stored, values);
  return values;
}

}  // namespace sfumato
