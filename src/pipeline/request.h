#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "pipeline/noise.h"

namespace sfumato::pipeline {

enum class Sampler : uint8_t { Euler, EulerAncestral, DpmPlusPlus2M, Ddim, Pndm };

/// Which noise levels a sampler visits, as diffusers defines them. The first three space the timesteps evenly; the
/// others space the noise levels themselves.
enum class Schedule : uint8_t { Leading, Trailing, Linspace, Karras, Exponential };

inline constexpr int64_t kMaxImageSide = 8192;
inline constexpr int64_t kMaxSteps = 1000;
inline constexpr int64_t kMaxGuidance = 100;
inline constexpr int64_t kMaxCount = 10000;
inline constexpr int64_t kMaxBatchSize = 64;

/// What to draw. Whatever is left out is the model's to choose.
struct Request {
  std::string prompt;
  /// To SDXL, none is not the same as an empty one.
  std::optional<std::string> negative_prompt;
  std::optional<int64_t> width;
  std::optional<int64_t> height;
  std::optional<int64_t> steps;
  std::optional<double> guidance;
  std::optional<int64_t> clip_skip;
  std::optional<Sampler> sampler;
  std::optional<Schedule> schedule;
  /// Image i uses seed + i, whatever the batch size.
  uint64_t seed = 0;
  Rng rng = Rng::Cpu;
  int64_t count = 1;
  int64_t batch_size = 1;
};

/// Fails, naming the flag, on anything that is past a limit whatever the model.
void check_limits(const Request& request);

}  // namespace sfumato::pipeline
