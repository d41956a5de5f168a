#include "raster/canny.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace sfumato::raster {
namespace {

constexpr uint8_t kEdge = 255;
/// An edge only if it touches one.
constexpr uint8_t kWeak = 1;

struct Gradient {
  int x = 0;
  int y = 0;
  int size = 0;
};

/// Sobel's gradients along a row, with the image's border repeated. The result has a zero before and after them, and is
/// all zeros for a row outside the image.
std::vector<Gradient> gradients_of(const Image& image, int64_t y) {
  std::vector<Gradient> gradients(image.width + 2);
  if (y < 0 || y >= image.height) return gradients;
  const uint8_t* above = image.at(0, std::max<int64_t>(y - 1, 0));
  const uint8_t* level = image.at(0, y);
  const uint8_t* below = image.at(0, std::min(y + 1, image.height - 1));
  const auto down = [&](int64_t at) { return above[at] + 2 * level[at] + below[at]; };
  const auto rise = [&](int64_t at) { return below[at] - above[at]; };
  for (int64_t x = 0; x < image.width; ++x) {
    const int64_t left = std::max<int64_t>(x - 1, 0) * image.channels;
    const int64_t right = std::min(x + 1, image.width - 1) * image.channels;
    Gradient steepest;
    for (int64_t c = 0; c < image.channels; ++c) {
      const int dx = down(right + c) - down(left + c);
      const int dy = rise(left + c) + 2 * rise(x * image.channels + c) + rise(right + c);
      if (const int size = std::abs(dx) + std::abs(dy); size > steepest.size) steepest = {dx, dy, size};
    }
    gradients[x + 1] = steepest;
  }
  return gradients;
}

/// Whether the gradient at `level` is steeper than its two neighbours in the nearest of four directions. Of two equals
/// side by side, the first counts.
bool is_ridge(const Gradient* above, const Gradient* level, const Gradient* below) {
  constexpr int kOne = 1 << 15;
  constexpr int kTanOfSixteenthTurn = 13573;
  const auto [x, y, size] = *level;
  const int rise = std::abs(y) * kOne;
  if (rise < std::abs(x) * kTanOfSixteenthTurn) return size > level[-1].size && size >= level[1].size;
  if (rise > std::abs(x) * (kTanOfSixteenthTurn + 2 * kOne)) return size > above->size && size >= below->size;
  const int lean = (x < 0) == (y < 0) ? 1 : -1;
  return size > above[-lean].size && size > below[lean].size;
}

/// Makes an edge of every weak pixel that a chain of them joins to the one at `start`. Rows are `row` bytes apart.
void follow(uint8_t* start, int64_t row, std::vector<uint8_t*>& pending) {
  for (pending.assign(1, start); !pending.empty();) {
    uint8_t* pixel = pending.back();
    pending.pop_back();
    for (const int64_t step : std::to_array<int64_t>({-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1})) {
      if (pixel[step] != kWeak) continue;
      pixel[step] = kEdge;
      pending.push_back(pixel + step);
    }
  }
}

}  // namespace

Image canny(const Image& image, double low, double high) {
  if (low > high) std::swap(low, high);
  // With a blank border, so that every pixel has eight neighbours.
  Image marks = Image::filled(image.width + 2, image.height + 2, kGrey);
  std::vector<Gradient> level = gradients_of(image, -1);
  std::vector<Gradient> below = gradients_of(image, 0);
  for (int64_t y = 1; y <= image.height; ++y) {
    const std::vector<Gradient> above = std::exchange(level, std::exchange(below, gradients_of(image, y)));
    for (int64_t x = 1; x <= image.width; ++x) {
      if (level[x].size > low && is_ridge(&above[x], &level[x], &below[x])) {
        *marks.at(x, y) = level[x].size > high ? kEdge : kWeak;
      }
    }
  }

  std::vector<uint8_t*> pending;
  for (uint8_t& mark : marks.bytes) {
    if (mark == kEdge) follow(&mark, marks.width, pending);
  }
  std::ranges::replace(marks.bytes, kWeak, 0);
  return crop(marks, {1, 1, image.width, image.height});
}

}  // namespace sfumato::raster
