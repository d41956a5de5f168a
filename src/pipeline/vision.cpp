#include "pipeline/vision.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "models/image_encoder.h"
#include "raster/resize.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::ImageEncoderSpec;
using raster::kRgb;

constexpr const char* kPatches = "patches";
constexpr const char* kIsFirst = "is_first";
constexpr const char* kFirstPosition = "first_position";
/// A longer strip loses its ends before it is scaled, or it could take gigabytes. That moves its middle by less than a
/// pixel.
constexpr int64_t kLongestShape = 16;

Shape patches_shape(const ImageEncoderSpec& spec) { return {1, 1, spec.tokens(), kRgb * spec.patch * spec.patch}; }

std::vector<float> patches_of(const raster::Image& square, const ImageEncoderSpec& spec) {
  const Shape shape = patches_shape(spec);
  const int64_t patch = spec.patch;
  const int64_t across = spec.patches_across();
  std::vector<float> patches(shape.elements());
  for (int64_t y = 0; y < across * patch; ++y) {
    for (int64_t x = 0; x < across * patch; ++x) {
      float* to = &patches[(1 + y / patch * across + x / patch) * shape.channels + y % patch * patch + x % patch];
      for (int64_t colour = 0; colour < kRgb; ++colour) {
        const float value = static_cast<float>(square.at(x, y)[colour]) / 255;
        to[colour * patch * patch] = (value - spec.means[colour]) / spec.deviations[colour];
      }
    }
  }
  return patches;
}

raster::Image crop_centre(const raster::Image& image, int64_t width, int64_t height) {
  return raster::crop(image, {(image.width - width) / 2, (image.height - height) / 2, width, height});
}

}  // namespace

graph::Graph vision_graph(const std::string& name, const ImageEncoderSpec& spec, const TensorSource& tensors) {
  graph::Builder builder(name);
  const models::ImageTokens inputs{builder.input(kPatches, patches_shape(spec), Rate::Step),
                                   builder.input(kIsFirst, patches_shape(spec).with_channels(1), Rate::Step),
                                   builder.input(kFirstPosition, {}, Rate::Step, DType::I32)};
  builder.output(kEmbeddingPort, models::image_encoder(builder, spec, tensors, inputs, name));
  return std::move(builder).finish();
}

raster::Image middle_of(const raster::Image& picture, const ImageEncoderSpec& spec) {
  const int64_t shorter = std::min(picture.width, picture.height);
  const int64_t most = kLongestShape * shorter;
  if (std::max(picture.width, picture.height) > most) {
    return middle_of(crop_centre(picture, std::min(picture.width, most), std::min(picture.height, most)), spec);
  }
  return crop_centre(raster::resize(picture, picture.width * spec.scaled_side / shorter,
                                    picture.height * spec.scaled_side / shorter, raster::Filter::Bicubic),
                     spec.side, spec.side);
}

void fill_patches(Runner& runner, const raster::Image& square, const ImageEncoderSpec& spec) {
  std::vector<float> is_first(spec.tokens());
  is_first.front() = 1;
  runner.fill(kPatches, patches_of(square, spec));
  runner.fill(kIsFirst, is_first);
  runner.fill_ids(kFirstPosition, std::array<int32_t, 1>{0});
}

uint64_t vision_host_bytes(const ImageEncoderSpec& spec, int64_t width, int64_t height) {
  const int64_t shorter = std::max<int64_t>(std::min(width, height), 1);
  const int64_t longer = std::min(std::max(width, height), kLongestShape * shorter);
  // The picture as it is cut, half scaled and scaled.
  const int64_t side = std::max(shorter, spec.scaled_side);
  const int64_t pixels = (shorter * shorter + (side + spec.scaled_side) * spec.scaled_side) * longer / shorter;
  return pixels * kRgb + patches_shape(spec).elements() * sizeof(float);
}

double cosine(std::span<const float> a, std::span<const float> b) {
  const auto dot = [](auto left, auto right) {
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
  };
  return dot(a, b) / std::max(std::sqrt(dot(a, a) * dot(b, b)), 1e-12);
}

}  // namespace sfumato::pipeline
