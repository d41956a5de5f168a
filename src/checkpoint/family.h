#pragma once

#include <cstdint>
#include <string_view>

#include "checkpoint/model_spec.h"

namespace sfumato::checkpoint {

/// A line of models that share their conventions.
enum class Family : uint8_t { Sd1, Sd2, Sdxl, Refiner };

constexpr std::string_view name_of(Family family) {
  switch (family) {
    case Family::Sd1: return "sd1";
    case Family::Sd2: return "sd2";
    case Family::Sdxl: return "sdxl";
    case Family::Refiner: return "sdxl-refiner";
  }
  return "";
}

/// The family whose published models have a context this wide.
constexpr std::optional<Family> family_with_context(int64_t width) {
  switch (width) {
    case 768: return Family::Sd1;
    case 1024: return Family::Sd2;
    case 1280: return Family::Refiner;
    case 2048: return Family::Sdxl;
    default: return std::nullopt;
  }
}

constexpr bool is_xl(Family family) { return family == Family::Sdxl || family == Family::Refiner; }

/// Whether it has "text_encoder" (0) or "text_encoder_2" (1). The refiner has only SDXL's second.
constexpr bool has_text_encoder(Family family, int index) {
  return index == 0 ? family != Family::Refiner : is_xl(family);
}

constexpr int64_t kTurboSize = 512;

constexpr int64_t sd2_native_size(Prediction prediction) { return prediction == Prediction::Velocity ? 768 : 512; }

}  // namespace sfumato::checkpoint
