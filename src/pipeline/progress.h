#pragma once

#include <cstdint>
#include <vector>

namespace sfumato::pipeline {

enum class Phase : uint8_t { Compile, Load, Probe, Text, Sample, Decode, EncodeImage, Upscale, Check };

struct Progress {
  Phase phase = Phase::Compile;
  /// From 0 to 1, through the phase. Sampling starts again for each batch and each pass over it, and the rest for
  /// each image.
  double fraction = 0;
  /// Passes of the denoiser: those finished in this pass over the batch, and all that it takes.
  int64_t step = 0;
  int64_t steps = 0;
  /// Images finished, and asked for.
  int64_t image = 0;
  int64_t images = 0;
  /// Which pass over the batch this is, from 0, and how many it takes: upscaling and the refiner each add one.
  int64_t pass = 0;
  int64_t passes = 1;
};

struct Image {
  /// Its place in the request, from 0.
  int64_t index = 0;
  uint64_t seed = 0;
  int64_t width = 0;
  int64_t height = 0;
  /// Rows from the top, three bytes to a pixel.
  std::vector<uint8_t> rgb;
  /// The safety checker objected to it, so it is black, and a warning says so.
  bool flagged = false;
  /// Of a preview: the passes of the denoiser that were finished.
  int64_t step = 0;
};

}  // namespace sfumato::pipeline
