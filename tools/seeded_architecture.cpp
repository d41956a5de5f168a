#include "seeded_architecture.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "seeded_model.h"

namespace sfumato::seeded {
namespace {

constexpr TextArchitecture kClipL{768, 12, 12, 3072, false};
constexpr TextArchitecture kOpenClipH{1024, 24, 16, 4096, true};
constexpr TextArchitecture kOpenClipG{1280, 32, 20, 5120, true};

Architecture small(std::string name, Family family, std::vector<TextArchitecture> texts, std::vector<Level> levels) {
  return {.name = std::move(name),
          .family = family,
          .native_size = 64,
          .texts = std::move(texts),
          .levels = std::move(levels),
          .size_features = family == Family::Sdxl ? 8 : 0,
          .vae_widths = {32, 32, 64, 64},
          .vae_layers = 1};
}

Architecture full(std::string name, Family family, int64_t size, std::vector<TextArchitecture> texts,
                  std::vector<Level> levels) {
  return {.name = std::move(name),
          .family = family,
          .predicts_v = family == Family::Sd2,
          .native_size = size,
          .texts = std::move(texts),
          .levels = std::move(levels),
          .size_features = family == Family::Sdxl ? 256 : 0,
          .vae_widths = {128, 256, 512, 512},
          .vae_layers = 2};
}

// Every norm group of a UNet has two channels or more: with one, the norm would erase the time embedding.
std::vector<Architecture> make_architectures() {
  const Architecture sd2 = small("small-sd2", Family::Sd2, {{128, 3, 2, 256, true}}, {{64, 1, 1, 1}, {128, 1, 1, 2}});
  Architecture sd2_v = sd2;
  sd2_v.name = "small-sd2-v";
  sd2_v.predicts_v = true;

  Architecture odd =
      small("small-odd", Family::Sd1, {{44, 2, 1, 100, false}}, {{24, 1, 2, 8}, {40, 2, 0, 8}, {72, 1, 1, 8}});
  odd.vae_widths = {24, 24, 40, 56};
  odd.norm_groups = 8;

  return {
      small("small-sd1", Family::Sd1, {{32, 3, 1, 128, false}}, {{64, 1, 1, 8}, {96, 1, 1, 8}, {96, 1, 0, 8}}),
      sd2,
      sd2_v,
      small("small-sdxl", Family::Sdxl, {{32, 3, 1, 128, false}, {64, 4, 1, 256, true}},
            {{64, 1, 0, 1}, {64, 1, 1, 1}, {128, 1, 2, 2}}),
      odd,
      full("sd15", Family::Sd1, 512, {kClipL}, {{320, 2, 1, 8}, {640, 2, 1, 8}, {1280, 2, 1, 8}, {1280, 2, 0, 8}}),
      full("sd21", Family::Sd2, 768, {kOpenClipH},
           {{320, 2, 1, 5}, {640, 2, 1, 10}, {1280, 2, 1, 20}, {1280, 2, 0, 20}}),
      full("sdxl", Family::Sdxl, 1024, {kClipL, kOpenClipG}, {{320, 2, 0, 5}, {640, 2, 2, 10}, {1280, 2, 10, 20}}),
  };
}

}  // namespace

int64_t Architecture::context_width() const {
  int64_t width = 0;
  for (const TextArchitecture& text : texts) width += text.width;
  return width;
}

const std::vector<Architecture>& architectures() {
  static const std::vector<Architecture> all = make_architectures();
  return all;
}

const Architecture& architecture_named(std::string_view name) {
  const auto found = std::ranges::find(architectures(), name, &Architecture::name);
  if (found != architectures().end()) return *found;
  fail(Fault::Input, "There is no seeded model '{}'. Choose one of: {}.", name, fmt::join(model_names(), ", "));
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const Architecture& architecture : architectures()) names.push_back(architecture.name);
  return names;
}

}  // namespace sfumato::seeded
