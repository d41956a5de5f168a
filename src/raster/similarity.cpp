#include "raster/similarity.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "base/error.h"

namespace sfumato::raster {
namespace {

constexpr double kPeak = 255;
constexpr int64_t kWindow = 11;
using Weights = std::array<double, kWindow>;

void check_alike(const Image& a, const Image& b) {
  ensure(!a.empty() && a.width == b.width && a.height == b.height && a.channels == b.channels,
         "images of {}x{} and {}x{} cannot be compared", a.width, a.height, b.width, b.height);
}

Weights gaussian() {
  constexpr double kDeviation = 1.5;
  constexpr int64_t kCentre = kWindow / 2;
  Weights weights{};
  for (int64_t at = 0; at < kWindow; ++at) weights[at] = std::exp(-std::pow((at - kCentre) / kDeviation, 2) / 2);
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= sum;
  return weights;
}

/// Weighted means over a part of both images.
struct Moments {
  double a = 0;
  double b = 0;
  /// Of a^2 + b^2.
  double squares = 0;
  double product = 0;

  static Moments of(double x, double y) { return {x, y, x * x + y * y, x * y}; }

  void add(double weight, const Moments& more) {
    a += weight * more.a;
    b += weight * more.b;
    squares += weight * more.squares;
    product += weight * more.product;
  }

  double similarity() const {
    constexpr double kC1 = (0.01 * kPeak) * (0.01 * kPeak);
    constexpr double kC2 = (0.03 * kPeak) * (0.03 * kPeak);
    const double brightness = a * a + b * b;
    return (2 * a * b + kC1) * (2 * (product - a * b) + kC2) / ((brightness + kC1) * (squares - brightness + kC2));
  }
};

}  // namespace

double psnr(const Image& a, const Image& b) {
  check_alike(a, b);
  int64_t squares = 0;
  for (size_t at = 0; at < a.bytes.size(); ++at) squares += (a.bytes[at] - b.bytes[at]) * (a.bytes[at] - b.bytes[at]);
  if (squares == 0) return std::numeric_limits<double>::infinity();
  return 10 * std::log10(kPeak * kPeak * a.bytes.size() / squares);
}

std::optional<double> ssim(const Image& a, const Image& b) {
  check_alike(a, b);
  if (std::min(a.width, a.height) < kWindow) return std::nullopt;
  const Weights weights = gaussian();
  const int64_t across = (a.width - kWindow + 1) * a.channels;
  // The latest rows, each filtered along its length.
  std::array<std::vector<Moments>, kWindow> rows;
  double sum = 0;
  for (int64_t y = 0; y < a.height; ++y) {
    std::vector<Moments>& row = rows[y % kWindow];
    row.assign(across, {});
    for (int64_t tap = 0; tap < kWindow; ++tap) {
      const uint8_t* from_a = a.at(tap, y);
      const uint8_t* from_b = b.at(tap, y);
      for (Moments& moments : row) moments.add(weights[tap], Moments::of(*from_a++, *from_b++));
    }
    if (y + 1 < kWindow) continue;
    for (int64_t at = 0; at < across; ++at) {
      Moments window;
      for (int64_t tap = 0; tap < kWindow; ++tap) window.add(weights[tap], rows[(y + 1 + tap) % kWindow][at]);
      sum += window.similarity();
    }
  }
  return sum / (across * (a.height - kWindow + 1));
}

Image difference(const Image& a, const Image& b, int gain) {
  check_alike(a, b);
  Image result = a;
  std::ranges::transform(a.bytes, b.bytes, result.bytes.begin(),
                         [&](int x, int y) { return std::min(std::abs(x - y) * gain, 255); });
  return result;
}

}  // namespace sfumato::raster
