#pragma once

#include <cstdint>
#include <vector>

#include "checkpoint/model_spec.h"
#include "pipeline/request.h"
#include "pipeline/settings.h"

namespace sfumato::pipeline {

/// In pixels.
struct Size {
  int64_t width = 0;
  int64_t height = 0;

  int64_t area() const { return width * height; }
  bool operator==(const Size&) const = default;
};

inline Size extent_of(const raster::Image& image) { return {image.width, image.height}; }
/// Whether one is the other scaled, give or take the rounding of its sides.
bool have_one_shape(Size a, Size b);

/// Sets the first pass's size, its `region`, the final size and that of `hires`, which must exist if it is asked for.
void choose_sizes(const Request& request, const checkpoint::ModelSpec& spec, Settings& settings,
                  std::vector<Message>& messages);

}  // namespace sfumato::pipeline
