#include "formats/archive.h"

namespace sfumato::formats {

uint64_t byte_count(const TensorInfo& info) {
  uint64_t count = 1;
  for (const uint64_t extent : info.dims) {
    count = extent != 0 && count > kMaxElements / extent ? kMaxElements + 1 : count * extent;
  }
  return count * size_of(info.dtype);
}

}  // namespace sfumato::formats
