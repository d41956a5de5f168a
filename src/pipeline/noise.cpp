#include "pipeline/noise.h"

#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <random>
#include <utility>
#include <vector>

namespace sfumato::pipeline {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;

/// A Mersenne twister and the Box-Muller transform, paired up in torch's way.
class TorchCpuNoise final : public NoiseSource {
 public:
  explicit TorchCpuNoise(uint64_t seed) : engine_(static_cast<uint32_t>(seed)) {}

  void fill(std::span<float> out) override {
    if (out.size() < kGroup) {
      for (float& value : out) value = static_cast<float>(single_normal());
      return;
    }
    fill_uniform(out);
    for (size_t at = 0; at + kGroup <= out.size(); at += kGroup) to_normal(out.subspan(at, kGroup));
    if (out.size() % kGroup != 0) {
      fill_uniform(out.last(kGroup));
      to_normal(out.last(kGroup));
    }
  }

 private:
  static constexpr size_t kGroup = 16;

  void fill_uniform(std::span<float> out) {
    for (float& value : out) value = static_cast<float>(engine_() & 0xFFFFFF) * 0x1p-24F;
  }

  static void to_normal(std::span<float> group) {
    for (size_t i = 0; i < kGroup / 2; ++i) {
      const double radius = std::sqrt(-2 * std::log(1.0 - group[i]));
      const double angle = kTwoPi * group[i + kGroup / 2];
      group[i] = static_cast<float>(radius * std::cos(angle));
      group[i + kGroup / 2] = static_cast<float>(radius * std::sin(angle));
    }
  }

  double wide_uniform() {
    const uint64_t high = engine_();
    const uint64_t bits = high << 32 | engine_();
    return static_cast<double>(bits & ((uint64_t{1} << 53) - 1)) * 0x1p-53;
  }

  double single_normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    const double angle = kTwoPi * wide_uniform();
    const double radius = std::sqrt(-2 * std::log1p(-wide_uniform()));
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

  std::mt19937 engine_;
  std::optional<double> spare_;
};

/// Philox4x32-10 (Salmon et al., 2011), counting calls and elements.
class PhiloxNoise final : public NoiseSource {
 public:
  explicit PhiloxNoise(uint64_t seed) : seed_(seed) {}

  void fill(std::span<float> out) override {
    for (size_t element = 0; element < out.size(); ++element) {
      const Block bits = encrypt({call_, 0, static_cast<uint32_t>(element), 0});
      const double radius = std::sqrt(-2 * std::log(uniform(bits[0])));
      out[element] = static_cast<float>(radius * std::sin(kTwoPi * uniform(bits[1])));
    }
    ++call_;
  }

 private:
  using Block = std::array<uint32_t, 4>;

  static double uniform(uint32_t bits) { return (bits + 0.5) * 0x1p-32; }
  static uint32_t high(uint64_t value) { return static_cast<uint32_t>(value >> 32); }
  static uint32_t low(uint64_t value) { return static_cast<uint32_t>(value); }

  Block encrypt(Block block) const {
    std::array<uint32_t, 2> key = {low(seed_), high(seed_)};
    for (int round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * block[0];
      const uint64_t second = uint64_t{0xCD9E8D57} * block[2];
      block = {high(second) ^ block[1] ^ key[0], low(second), high(first) ^ block[3] ^ key[1], low(first)};
      key[0] += 0x9E3779B9;
      key[1] += 0xBB67AE85;
    }
    return block;
  }

  uint64_t seed_;
  uint32_t call_ = 0;
};

}  // namespace

void NoiseSource::fill_image(const Shape& shape, std::span<float> out) {
  std::vector<float> planes(out.size());
  fill(planes);
  const int64_t pixels = shape.height * shape.width;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      out[pixel * shape.channels + channel] = planes[channel * pixels + pixel];
    }
  }
}

std::unique_ptr<NoiseSource> make_noise_source(Rng rng, uint64_t seed) {
  if (rng == Rng::Cuda) return std::make_unique<PhiloxNoise>(seed);
  return std::make_unique<TorchCpuNoise>(seed);
}

}  // namespace sfumato::pipeline
