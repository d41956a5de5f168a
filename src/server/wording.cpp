#include "server/wording.h"

#include <algorithm>
#include <array>

#include "formats/json.h"

namespace sfumato::server {
namespace {

struct Names {
  std::string_view flag;
  std::string_view automatic1111;
  /// If it differs.
  std::string_view openai;
};

constexpr auto kNames = std::to_array<Names>({
    {"--prompt", "prompt"},
    {"--negative-prompt", "negative_prompt"},
    {"--width", "width"},
    {"--height", "height"},
    {"--steps", "steps"},
    {"--cfg-scale", "cfg_scale"},
    {"--clip-skip", "CLIP_stop_at_last_layers", "clip_skip"},
    {"--sampler", "sampler_name"},
    {"--schedule", "scheduler"},
    {"--eta", "eta"},
    {"--rng", "randn_source"},
    {"--count", "n_iter", "n"},
    {"--batch-size", "batch_size"},
    {"--init-image", "init_images", "image"},
    {"--strength", "denoising_strength", "strength"},
    {"--mask", "mask"},
    {"--invert-mask", "inpainting_mask_invert"},
    {"--mask-blur", "mask_blur"},
    {"--only-masked", "inpaint_full_res"},
    {"--mask-padding", "inpaint_full_res_padding"},
    {"--hires-scale", "hr_scale"},
    {"--hires-width", "hr_resize_x"},
    {"--hires-height", "hr_resize_y"},
    {"--hires-steps", "hr_second_pass_steps"},
    {"--hires-strength", "denoising_strength"},
    {"--upscaler", "hr_upscaler"},
    {"--refiner", "refiner_checkpoint"},
    {"--refiner-switch-at", "refiner_switch_at"},
});

std::string_view field_for(std::string_view flag, Dialect dialect) {
  const auto* const row = std::ranges::find(kNames, flag, &Names::flag);
  if (row == kNames.end()) return flag;
  return dialect == Dialect::OpenAi && !row->openai.empty() ? row->openai : row->automatic1111;
}

}  // namespace

std::string with_field_names(std::string_view message, Dialect dialect) {
  std::string result;
  for (size_t start = message.find("--"); start != std::string_view::npos; start = message.find("--")) {
    const size_t end = std::min(message.find_first_not_of("-abcdefghijklmnopqrstuvwxyz", start), message.size());
    result += message.substr(0, start);
    result += field_for(message.substr(start, end - start), dialect);
    message.remove_prefix(end);
  }
  return result += message;
}

std::string shown(std::string_view text) {
  constexpr size_t kLongest = 200;
  return formats::json_string(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

}  // namespace sfumato::server
