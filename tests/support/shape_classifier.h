#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace sfumato::test {

/// In the words of the demo model's prompts. Whatever cannot be made out is "unclear".
struct Sighting {
  std::string colour = "unclear";
  std::string shape = "unclear";
  std::string background = "unclear";

  /// Such as "a red circle on a white background".
  std::string caption() const { return "a " + colour + " " + shape + " on a " + background + " background"; }
};

/// Names the one coloured shape in a picture, from its hue and its outline. `rgb` holds rows of three bytes to a pixel.
Sighting classify_shape(int width, int height, std::span<const uint8_t> rgb);

}  // namespace sfumato::test
