#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace sfumato {

/// The extents of a tensor as a file stores it, of any rank, row-major.
using Dims = std::vector<int64_t>;

/// The extents of a tensor in a graph, channels last. A sequence of tokens is one row of pixels, and a vector is one
/// pixel, so no op ever reshapes.
struct Shape {
  int64_t batch = 1;
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;

  int64_t pixels() const { return batch * height * width; }
  int64_t elements() const { return pixels() * channels; }
  Shape with_channels(int64_t count) const { return {batch, height, width, count}; }
  Shape with_batch(int64_t count) const { return {count, height, width, channels}; }
  auto operator<=>(const Shape&) const = default;
};

int64_t element_count(const Dims& dims);
std::string to_string(const Dims& dims);
std::string to_string(const Shape& shape);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace sfumato
