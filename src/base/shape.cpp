#include "base/shape.h"

#include <fmt/ranges.h>

#include <functional>
#include <numeric>

namespace sfumato {

int64_t element_count(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::string to_string(const Shape& shape) {
  return fmt::format("{}x{}x{}x{}", shape.batch, shape.height, shape.width, shape.channels);
}

}  // namespace sfumato
