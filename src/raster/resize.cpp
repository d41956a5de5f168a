#include "raster/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "base/error.h"
#include "raster/fraction.h"

namespace sfumato::raster {
namespace {

/// The weight of a pixel at a distance, which is zero from `radius` on.
struct Kernel {
  double (*weight)(double distance);
  double radius;
};

double triangle(double x) { return std::max(1 - x, 0.0); }

/// Keys, "Cubic Convolution Interpolation for Digital Image Processing".
double cubic(double x, double a) {
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

constexpr Kernel kBilinear{triangle, 1};
constexpr Kernel kBicubic{[](double x) { return cubic(x, -0.5); }, 2};
/// PyTorch's, unless it antialiases.
constexpr Kernel kSharpBicubic{[](double x) { return cubic(x, -0.75); }, 2};
constexpr Kernel kLanczos{[](double x) { return x < 3 ? sinc(x) * sinc(x / 3) : 0; }, 3};

/// One position of the result along an axis: a weighted sum of the source's, from `first` on.
template <typename Weight>
struct Taps {
  int64_t first = 0;
  std::vector<Weight> weights;
};
template <typename Weight>
using Axis = std::vector<Taps<Weight>>;

/// The kernel widens to cover all that a position stands for. At an edge it is cut off and scaled back to a sum of 1.
Axis<double> covering(const Kernel& kernel, int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double stretch = std::max(step, 1.0);
  Axis<double> axis(to);
  for (int64_t index = 0; index < to; ++index) {
    const double centre = (index + 0.5) * step;
    const int64_t end = std::min(static_cast<int64_t>(std::floor(centre + kernel.radius * stretch + 0.5)), from);
    auto& [first, weights] = axis[index];
    first = std::max<int64_t>(static_cast<int64_t>(std::floor(centre - kernel.radius * stretch + 0.5)), 0);
    double sum = 0;
    for (int64_t at = first; at < end; ++at) {
      sum += weights.emplace_back(kernel.weight(std::abs((at - centre + 0.5) * (1 / stretch))));
    }
    for (double& weight : weights) weight /= sum;
  }
  return axis;
}

/// The kernel keeps its width, and the source's edge repeats.
Axis<double> sampling(const Kernel& kernel, int64_t from, int64_t to) {
  const auto inside = [&](int64_t at) { return std::clamp<int64_t>(at, 0, from - 1); };
  const auto radius = static_cast<int64_t>(kernel.radius);
  Axis<double> axis(to);
  for (int64_t index = 0; index < to; ++index) {
    const double centre = (index + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    const auto before = static_cast<int64_t>(std::floor(centre));
    auto& [first, weights] = axis[index];
    first = inside(before - radius + 1);
    weights.resize(inside(before + radius) - first + 1);
    for (int64_t at = before - radius + 1; at <= before + radius; ++at) {
      weights[inside(at) - first] += kernel.weight(std::abs(at - centre));
    }
  }
  return axis;
}

// Where a position falls on a boundary, rounding decides. So each of these computes just as its model does.

Axis<double> nearest_as_pillow(int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  Axis<double> axis(to);
  double centre = step / 2;
  for (Taps<double>& taps : axis) {
    taps = {std::min(static_cast<int64_t>(centre), from - 1), {1}};
    centre += step;
  }
  return axis;
}

Axis<double> nearest_as_pytorch(int64_t from, int64_t to, float offset) {
  const float step = static_cast<float>(from) / static_cast<float>(to);
  Axis<double> axis(to);
  for (int64_t index = 0; index < to; ++index) {
    axis[index] = {std::min(static_cast<int64_t>((static_cast<float>(index) + offset) * step), from - 1), {1}};
  }
  return axis;
}

Axis<double> axis_for(Filter filter, int64_t from, int64_t to) {
  if (filter == Filter::Nearest) return nearest_as_pillow(from, to);
  return covering(filter == Filter::Bilinear ? kBilinear : filter == Filter::Bicubic ? kBicubic : kLanczos, from, to);
}

Axis<double> axis_for(Interpolation mode, int64_t from, int64_t to) {
  switch (mode) {
    case Interpolation::Nearest: return nearest_as_pytorch(from, to, 0);
    case Interpolation::NearestExact: return nearest_as_pytorch(from, to, 0.5F);
    case Interpolation::Bilinear: return sampling(kBilinear, from, to);
    case Interpolation::Bicubic: return sampling(kSharpBicubic, from, to);
    case Interpolation::AntialiasedBilinear: return covering(kBilinear, from, to);
    case Interpolation::AntialiasedBicubic: return covering(kBicubic, from, to);
  }
  return {};
}

/// Bytes are summed in fixed point, with room for a kernel's overshoot, and rounded after each axis.
struct Bytes {
  using Value = uint8_t;
  using Sum = int32_t;
  static constexpr int kPoint = 22;

  static Sum weight(double real) { return static_cast<Sum>(std::lround(real * (1 << kPoint))); }
  static Value round(Sum sum) { return static_cast<Value>(std::clamp((sum + (1 << (kPoint - 1))) >> kPoint, 0, 255)); }
};

struct Floats {
  using Value = float;
  using Sum = double;

  static Sum weight(double real) { return real; }
  static Value round(Sum sum) { return static_cast<Value>(sum); }
};

/// Resamples the middle axis of values that are [any][extent][run]. A short run is a template argument too, so that its
/// sums stay in registers.
template <typename Numbers, size_t kRun = 0>
std::vector<typename Numbers::Value> resample(std::span<const typename Numbers::Value> values, int64_t extent,
                                              size_t run, const Axis<double>& real) {
  using Sum = Numbers::Sum;
  Axis<Sum> axis;
  for (const auto& [first, weights] : real) {
    Taps<Sum>& taps = axis.emplace_back(Taps<Sum>{first, std::vector<Sum>(weights.size())});
    std::ranges::transform(weights, taps.weights.begin(), Numbers::weight);
  }

  std::vector<typename Numbers::Value> result(values.size() / extent * axis.size());
  std::conditional_t<kRun == 0, std::vector<Sum>, std::array<Sum, kRun>> sums{};
  if constexpr (kRun == 0) sums.resize(run);
  auto to = result.begin();
  for (size_t line = 0; line < values.size(); line += extent * run) {
    for (const auto& [first, weights] : axis) {
      std::ranges::fill(sums, 0);
      const auto* from = &values[line + first * run];
      for (const Sum weight : weights) {
        for (Sum& sum : sums) sum += weight * *from++;
      }
      to = std::ranges::transform(sums, to, Numbers::round).out;
    }
  }
  return result;
}

Image resize_across(const Image& image, int64_t width, Filter filter) {
  const auto resample_pixels = image.channels == kGrey  ? resample<Bytes, kGrey>
                               : image.channels == kRgb ? resample<Bytes, kRgb>
                                                        : resample<Bytes, kRgba>;
  return {width, image.height, image.channels,
          resample_pixels(image.bytes, image.width, image.channels, axis_for(filter, image.width, width))};
}

Image resize_down(const Image& image, int64_t height, Filter filter) {
  return {
      image.width, height, image.channels,
      resample<Bytes>(image.bytes, image.height, image.width * image.channels, axis_for(filter, image.height, height))};
}

Image resize_channels(const Image& image, int64_t width, int64_t height, Filter filter) {
  if (width == image.width) return resize_down(image, height, filter);
  if (height == image.height) return resize_across(image, width, filter);
  // The order shows in the rounding. Pillow 13 goes down first where that saves it much work.
  if (image.height - height > std::max<int64_t>(2 * (image.width - width), 0)) {
    return resize_across(resize_down(image, height, filter), width, filter);
  }
  return resize_down(resize_across(image, width, filter), height, filter);
}

/// Replaces each colour of an RGBA image with `change(colour, alpha)`.
template <typename Change>
Image change_colours(Image image, Change change) {
  for (uint8_t *pixel = image.bytes.data(), *end = pixel + image.bytes.size(); pixel != end; pixel += kRgba) {
    if (pixel[kRgb] == 255) continue;
    for (int64_t c = 0; c < kRgb; ++c) pixel[c] = change(pixel[c], pixel[kRgb]);
  }
  return image;
}

}  // namespace

Image resize(const Image& image, int64_t width, int64_t height, Filter filter) {
  ensure(!image.empty() && width > 0 && height > 0, "{}x{} pixels cannot be resized to {}x{}", image.width,
         image.height, width, height);
  if (width == image.width && height == image.height) return image;
  if (image.channels != kRgba || filter == Filter::Nearest) return resize_channels(image, width, height, filter);

  // Otherwise the colours of what cannot be seen would bleed into what can.
  const Image weighted = change_colours(image, [](int colour, int alpha) { return divide_by_255(colour * alpha); });
  return change_colours(resize_channels(weighted, width, height, filter), [](int colour, int alpha) {
    return alpha == 0 ? colour : std::min(255 * colour / alpha, 255);
  });
}

std::vector<float> interpolate(std::span<const float> values, const Shape& shape, int64_t width, int64_t height,
                               Interpolation mode) {
  ensure(std::ssize(values) == shape.elements() && width > 0 && height > 0, "{} values of {} cannot become {}x{}",
         values.size(), to_string(shape), width, height);
  const std::vector<float> across =
      resample<Floats>(values, shape.width, shape.channels, axis_for(mode, shape.width, width));
  return resample<Floats>(across, shape.height, width * shape.channels, axis_for(mode, shape.height, height));
}

}  // namespace sfumato::raster
