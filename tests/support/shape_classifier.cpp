#include "support/shape_classifier.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <vector>

namespace sfumato::test {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr int kSectors = 72;
/// Greys and shadows have less.
constexpr double kLeastChroma = 60;
constexpr double kLeastOverlap = 0.86;
/// The shares of the picture that a shape may cover.
constexpr double kSmallest = 0.05, kLargest = 0.6;
/// The share of the coloured pixels that must have the shape's colour.
constexpr double kLeastAgreement = 0.8;

/// With y pointing down.
using Point = std::complex<double>;
/// The share of a figure's area that lies in each sector round its centre. Place and size make no difference to it.
using Profile = std::array<double, kSectors>;

Profile profile_of(const std::vector<Point>& figure) {
  const auto area = static_cast<double>(figure.size());
  const Point centre = std::reduce(figure.begin(), figure.end()) / area;
  Profile profile{};
  for (const Point point : figure) {
    profile[static_cast<int>((std::arg(point - centre) / kTurn + 1) * kSectors) % kSectors] += 1 / area;
  }
  return profile;
}

/// Intersection over union, at the rotation that fits best.
double overlap(Profile figure, const Profile& ideal) {
  double best = 0;
  for (int turns = 0; turns < kSectors; ++turns) {
    const double shared = std::inner_product(figure.begin(), figure.end(), ideal.begin(), 0.0, std::plus(),
                                             [](double a, double b) { return std::min(a, b); });
    best = std::max(best, shared / (2 - shared));
    std::ranges::rotate(figure, figure.begin() + 1);
  }
  return best;
}

/// Of a closed curve within the unit square, given by its point at each of `corners` equal angles.
template <typename Curve>
Profile ideal_profile(int corners, Curve curve) {
  constexpr int kSamples = 100;
  std::vector<Point> outline(corners + 1), inside;
  for (int i = 0; i <= corners; ++i) outline[i] = curve(kTurn * i / corners) * double{kSamples};
  for (int y = -kSamples; y <= kSamples; ++y) {
    for (int x = -kSamples; x <= kSamples; ++x) {
      bool within = false;
      for (int i = 0; i < corners; ++i) {
        const Point from = outline[i] - Point(x, y + 0.5), to = outline[i + 1] - Point(x, y + 0.5);
        within ^= (from.imag() > 0) != (to.imag() > 0) && ((std::conj(from) * to).imag() > 0) == (to.imag() > 0);
      }
      if (within) inside.emplace_back(x, y);
    }
  }
  return profile_of(inside);
}

std::string shape_of(const std::vector<Point>& figure) {
  const auto round = [](double angle) { return std::polar(1.0, angle); };
  const auto star = [](double angle) { return std::polar(0.77 + 0.23 * std::cos(5 * angle), angle); };
  const auto heart = [](double t) {
    const double height = 13 * std::cos(t) - 5 * std::cos(2 * t) - 2 * std::cos(3 * t) - std::cos(4 * t);
    return Point(16 * std::pow(std::sin(t), 3), -height) / 17.0;
  };
  static const std::pair<const char*, Profile> kIdeals[] = {{"circle", ideal_profile(48, round)},
                                                            {"square", ideal_profile(4, round)},
                                                            {"triangle", ideal_profile(3, round)},
                                                            {"star", ideal_profile(10, star)},
                                                            {"heart", ideal_profile(48, heart)}};
  const Profile profile = profile_of(figure);
  const auto& [name, ideal] =
      *std::ranges::max_element(kIdeals, {}, [&](const auto& entry) { return overlap(profile, entry.second); });
  return overlap(profile, ideal) >= kLeastOverlap ? name : "unclear";
}

/// A pixel's place on the colour wheel: the angle is its hue, and the length its chroma.
Point tint_of(std::span<const uint8_t> pixel) {
  return Point(pixel[0]) + std::polar<double>(pixel[1], kTurn / 3) + std::polar<double>(pixel[2], -kTurn / 3);
}

std::string colour_of(const std::vector<Point>& tints) {
  constexpr std::pair<const char*, double> kHues[] = {{"red", 0},    {"orange", 30},  {"yellow", 55}, {"green", 125},
                                                      {"blue", 220}, {"purple", 275}, {"pink", 330}};
  std::array<double, std::size(kHues)> votes{};
  for (const Point tint : tints) {
    const auto distance = [&](const auto& hue) { return std::abs(tint - std::polar(1.0, hue.second * kTurn / 360)); };
    ++votes[std::ranges::min_element(kHues, {}, distance) - kHues];
  }
  const auto winner = std::ranges::max_element(votes) - votes.begin();
  return votes[winner] >= kLeastAgreement * static_cast<double>(tints.size()) ? kHues[winner].first : "unclear";
}

/// The uncoloured pixels that can be reached from the top left corner. That leaves out a face.
std::vector<bool> surroundings(int width, int height, const std::vector<bool>& coloured) {
  std::vector<bool> reached(coloured.size());
  for (std::vector<std::array<int, 2>> pending{{0, 0}}; !pending.empty();) {
    const auto [x, y] = pending.back();
    pending.pop_back();
    if (x < 0 || x >= width || y < 0 || y >= height || coloured[y * width + x] || reached[y * width + x]) continue;
    reached[y * width + x] = true;
    pending.insert(pending.end(), {{x - 1, y}, {x + 1, y}, {x, y - 1}, {x, y + 1}});
  }
  return reached;
}

}  // namespace

Sighting classify_shape(int width, int height, std::span<const uint8_t> rgb) {
  const auto pixel = [&](size_t index) { return rgb.subspan(3 * index, 3); };
  std::vector<bool> coloured(rgb.size() / 3);
  std::vector<Point> tints;
  for (size_t i = 0; i < coloured.size(); ++i) {
    coloured[i] = std::abs(tint_of(pixel(i))) >= kLeastChroma;
    if (coloured[i]) tints.push_back(tint_of(pixel(i)));
  }

  const std::vector<bool> outside = surroundings(width, height, coloured);
  std::vector<Point> figure;
  double brightness = 0;
  for (int i = 0; i < width * height; ++i) {
    if (outside[i]) {
      brightness += pixel(i)[1];
    } else {
      figure.emplace_back(i % width, i / width);
    }
  }
  const double covered = static_cast<double>(figure.size()) / (width * height);
  if (covered < kSmallest || covered > kLargest) return {};
  brightness /= 255 * static_cast<double>(outside.size() - figure.size());
  return {colour_of(tints), shape_of(figure), brightness > 0.8 ? "white" : brightness < 0.2 ? "black" : "unclear"};
}

}  // namespace sfumato::test
