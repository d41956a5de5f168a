#include "seeded_architecture.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <iterator>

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
          .size_features = family >= Family::Sdxl ? 8 : 0,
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
          .size_features = family >= Family::Sdxl ? 256 : 0,
          .vae_widths = {128, 256, 512, 512},
          .vae_layers = 2};
}

/// Weights go by their names, so it shares with `parent` all those whose shapes it keeps.
Architecture variant(Architecture parent, std::string_view suffix, const std::function<void(Architecture&)>& change) {
  parent.name += suffix;
  change(parent);
  return parent;
}

void inpaint(Architecture& model) { model.inpaints = true; }

/// Kim et al., "BK-SDM".
void remove_blocks(Architecture& model) {
  for (Level& level : model.levels) level.layers = 1;
  model.converted_as_sd15 = true;
}

/// The same paper's smallest, which tiny-sd shares.
void make_tiny(Architecture& model) {
  remove_blocks(model);
  model.levels.pop_back();
  model.middle = Middle::None;
}

/// Gupta et al., "Progressive Knowledge Distillation of Stable Diffusion XL Using Layer Level Loss".
auto prune(int64_t middle_level, int64_t last_level, const std::vector<std::vector<int64_t>>& up_depths) {
  return [=](Architecture& model) {
    model.levels[1].depth = middle_level;
    model.levels[2].depth = last_level;
    model.middle = Middle::OneBlock;
    model.up_depths = up_depths;
  };
}

// Every norm group of a UNet has two channels or more: with one, the norm would erase the time embedding.
std::vector<Architecture> small_architectures() {
  constexpr TextArchitecture kFirst{32, 3, 1, 128, false};
  constexpr TextArchitecture kSecond{64, 4, 1, 256, true};
  const Architecture sd1 = small("small-sd1", Family::Sd1, {kFirst}, {{64, 1, 1, 8}, {96, 1, 1, 8}, {96, 1, 0, 8}});
  const Architecture sd2 = small("small-sd2", Family::Sd2, {{128, 3, 2, 256, true}}, {{64, 1, 1, 1}, {128, 1, 1, 2}});
  const Architecture sdxl =
      small("small-sdxl", Family::Sdxl, {kFirst, kSecond}, {{64, 1, 0, 1}, {64, 1, 1, 1}, {128, 1, 2, 2}});

  Architecture odd =
      small("small-odd", Family::Sd1, {{44, 2, 1, 100, false}}, {{24, 1, 2, 8}, {40, 2, 0, 8}, {72, 1, 1, 8}});
  odd.vae_widths = {24, 24, 40, 56};
  odd.norm_groups = 8;

  Architecture refiner =
      small("small-sdxl-refiner", Family::Refiner, {kSecond}, {{64, 1, 0, 1}, {64, 1, 1, 1}, {128, 1, 0, 2}});
  refiner.deep_middle = 2;

  const auto control = [](Architecture& model) { model.hint_widths = {8, 16, 24, 32}; };
  const Architecture sdxl_controlnet = variant(sdxl, "-controlnet", control);
  return {
      sd1,
      variant(sd1, "-inpaint", inpaint),
      variant(sd1, "-lcm", [](Architecture& model) { model.guidance_features = 16; }),
      variant(sd1, "-tiny", make_tiny),
      variant(sd1, "-controlnet", control),
      sd2,
      variant(sd2, "-v", [](Architecture& model) { model.predicts_v = true; }),
      sdxl,
      variant(sdxl, "-inpaint", inpaint),
      variant(sdxl, "-ssd", prune(1, 2, {{2, 3}, {2, 1}, {0, 0}})),
      sdxl_controlnet,
      variant(sdxl_controlnet, "-pruned",
              [](Architecture& model) { model.levels[1].depth = model.levels[2].depth = kHollow; }),
      refiner,
      odd,
  };
}

std::vector<Architecture> full_architectures() {
  const Architecture sd15 =
      full("sd15", Family::Sd1, 512, {kClipL}, {{320, 2, 1, 8}, {640, 2, 1, 8}, {1280, 2, 1, 8}, {1280, 2, 0, 8}});
  const Architecture sd21 = full("sd21", Family::Sd2, 768, {kOpenClipH},
                                 {{320, 2, 1, 5}, {640, 2, 1, 10}, {1280, 2, 1, 20}, {1280, 2, 0, 20}});
  const Architecture sdxl =
      full("sdxl", Family::Sdxl, 1024, {kClipL, kOpenClipG}, {{320, 2, 0, 5}, {640, 2, 2, 10}, {1280, 2, 10, 20}});
  Architecture refiner = full("sdxl-refiner", Family::Refiner, 1024, {kOpenClipG},
                              {{384, 2, 0, 6}, {768, 2, 4, 12}, {1536, 2, 4, 24}, {1536, 2, 0, 24}});
  refiner.deep_middle = 4;

  const auto control = [](Architecture& model) { model.hint_widths = {16, 32, 96, 256}; };
  return {
      sd15,
      variant(sd15, "-inpaint", inpaint),
      variant(sd15, "-lcm", [](Architecture& model) { model.guidance_features = 256; }),
      variant(sd15, "-bk-sdm", remove_blocks),
      variant(sd15, "-tiny", make_tiny),
      variant(sd15, "-controlnet", control),
      sd21,
      variant(sd21, "-inpaint", inpaint),
      sdxl,
      variant(sdxl, "-inpaint", inpaint),
      variant(sdxl, "-ssd-1b", prune(2, 4, {{4, 4, 10}, {2, 1, 1}, {0, 0, 0}})),
      variant(sdxl, "-vega", prune(1, 2, {{2, 2, 2}, {1, 1, 1}, {0, 0, 0}})),
      variant(sdxl, "-controlnet", control),
      refiner,
  };
}

std::vector<Architecture> make_architectures() {
  std::vector<Architecture> all = small_architectures();
  std::ranges::move(full_architectures(), std::back_inserter(all));
  return all;
}

}  // namespace

int64_t Architecture::context_width() const {
  int64_t width = 0;
  for (const TextArchitecture& text : texts) width += text.width;
  return width;
}

int64_t Architecture::middle_depth() const {
  return levels.back().depth != 0 ? levels.back().depth : std::max<int64_t>(deep_middle, 1);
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
