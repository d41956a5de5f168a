#pragma once

#include <cstdint>

#include "raster/image.h"

namespace sfumato::image {

/// The ways in which people mark an area in an editor.
enum class Marking : uint8_t {
  /// White, or any bright colour, on black.
  Bright,
  /// A colour on white.
  Coloured,
  /// Strokes of one colour on a transparent layer.
  Opaque,
  /// A hole erased from the picture.
  Transparent,
};

struct Mask {
  /// White where it is marked.
  raster::Image grey;
  Marking marking = Marking::Bright;
};

/// Works out how an RGB or RGBA picture is marked.
Mask mask_of(const raster::Image& picture);

}  // namespace sfumato::image
