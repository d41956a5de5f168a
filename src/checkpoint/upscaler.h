#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor_source.h"
#include "checkpoint/description.h"
#include "checkpoint/files.h"

namespace sfumato::checkpoint {

/// ESRGAN's network, RRDBNet.
struct UpscalerSpec {
  int64_t blocks = 0;
  /// It takes each square of this many pixels on a side as the channels of one.
  int64_t cell = 1;
  /// How many times it then doubles the size.
  int64_t doublings = 0;

  /// Pixels along the side of what one cell becomes.
  int64_t enlarged_cell() const { return int64_t{1} << doublings; }
  int64_t scale() const { return enlarged_cell() / cell; }
};

/// Its tensors have Real-ESRGAN's names after "upscaler.".
struct Upscaler {
  UpscalerSpec spec;
  std::shared_ptr<const TensorSource> tensors;
};

/// Opens a file of ESRGAN, BSRGAN or Real-ESRGAN. Fails on any other, naming its architecture where that is known.
Upscaler open_upscaler(const Files& files, const std::string& path);

/// The name of an upscaler's architecture, whether or not Sfumato runs it. Empty for other tensors.
std::string_view upscaler_architecture(const formats::StoredTensors& tensors);
std::vector<Detail> upscaler_details(const std::shared_ptr<const formats::Archive>& archive);

}  // namespace sfumato::checkpoint
