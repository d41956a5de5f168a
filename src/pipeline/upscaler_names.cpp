#include "pipeline/upscaler_names.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/ascii.h"

namespace sfumato::pipeline {
namespace {

using raster::Interpolation;

struct Row {
  std::string_view name;
  std::string_view label;
  Interpolation interpolation = Interpolation::Bilinear;
  Hires::Upscaler upscaler = Hires::Upscaler::Latent;
};

constexpr std::array<Row, 7> kRows = {{
    {"latent", "Latent"},
    {"latent-antialiased", "Latent (antialiased)", Interpolation::AntialiasedBilinear},
    {"latent-bicubic", "Latent (bicubic)", Interpolation::Bicubic},
    {"latent-bicubic-antialiased", "Latent (bicubic antialiased)", Interpolation::AntialiasedBicubic},
    {"latent-nearest", "Latent (nearest)", Interpolation::Nearest},
    {"latent-nearest-exact", "Latent (nearest-exact)", Interpolation::NearestExact},
    {.name = "lanczos", .label = "Lanczos", .upscaler = Hires::Upscaler::Lanczos},
}};

}  // namespace

std::vector<std::string_view> upscaler_names() {
  std::vector<std::string_view> names(kRows.size());
  std::ranges::transform(kRows, names.begin(), &Row::name);
  return names;
}

std::string_view upscaler_label(const Hires& hires) {
  for (const Row& row : kRows) {
    if (row.upscaler != hires.upscaler) continue;
    if (row.upscaler != Hires::Upscaler::Latent || row.interpolation == hires.latent_interpolation) return row.label;
  }
  return {};
}

bool choose_upscaler(std::string_view spelling, Hires& hires) {
  const std::string lowered = ascii_lower(std::string(spelling));
  for (const Row& row : kRows) {
    if (lowered != row.name && lowered != ascii_lower(std::string(row.label))) continue;
    hires.upscaler = row.upscaler;
    hires.latent_interpolation = row.interpolation;
    hires.path.clear();
    return true;
  }
  return false;
}

std::string upscaler_file(const std::string& label) {
  constexpr std::array<std::pair<std::string_view, const char*>, 3> kFiles{
      {{"R-ESRGAN 4x+", "RealESRGAN_x4plus"},
       {"R-ESRGAN 4x+ Anime6B", "RealESRGAN_x4plus_anime_6B"},
       {"R-ESRGAN 2x+", "RealESRGAN_x2plus"}}};
  for (const auto& [known, file] : kFiles) {
    if (label == known) return file;
  }
  return label;
}

}  // namespace sfumato::pipeline
