#include "pipeline/request.h"

#include <string_view>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

template <typename Number>
void check_range(std::string_view flag, std::optional<Number> value, int64_t least, int64_t most) {
  if (!value || (*value >= least && *value <= most)) return;
  fail(Fault::Input, "{} {} is out of range. Give a value from {} to {}.", flag, *value, least, most);
}

}  // namespace

void check_limits(const Request& request) {
  check_range("--width", request.width, 1, kMaxImageSide);
  check_range("--height", request.height, 1, kMaxImageSide);
  check_range("--steps", request.steps, 1, kMaxSteps);
  check_range("--cfg-scale", request.guidance, 0, kMaxGuidance);
  check_range("--count", std::optional(request.count), 1, kMaxCount);
  check_range("--batch-size", std::optional(request.batch_size), 1, kMaxBatchSize);
}

}  // namespace sfumato::pipeline
