#include "library/request.h"

#include <cmath>

#include "api/choices.h"
#include "library/arguments.h"
#include "library/image.h"

namespace sfumato::library {
namespace {

/// Leaves the default alone if it is asked for.
void read_into(double& target, sfumato_number number, std::string_view name) {
  target = read_number(number, name).value_or(target);
}

void read_sampling(const sfumato_request& given, api::Request& request) {
  if (const auto name = read_choice(given.sampler, "sampler")) {
    const pipeline::SamplerChoice choice = api::parse_sampler(*name);
    request.sampler = choice.sampler;
    request.schedule = choice.schedule;
  }
  if (const auto name = read_choice(given.schedule, "schedule")) {
    if (const auto schedule = api::parse_schedule(*name)) request.schedule = schedule;
  }
  if (const auto name = read_choice(given.rng, "rng")) request.rng = api::parse_rng(*name);
}

void read_adapters(const sfumato_request& given, api::Request& request) {
  for (const sfumato_lora& lora : read_structs(given.loras, given.lora_count, "loras")) {
    request.loras.push_back({.path = read_required_path(lora.path, "lora.path"),
                             .scale = read_number(lora.scale, "lora.scale").value_or(1),
                             .text_scale = read_number(lora.text_scale, "lora.text_scale"),
                             .name = read_text(lora.name, "lora.name")});
  }
  if (const std::string folder = read_path(given.lora_dir); !folder.empty()) {
    request.lora_folder = api::parse_folder("--lora-dir", folder);
  }
  for (size_t index = 0; index < given.embedding_count; ++index) {
    const char* const* paths = &required(given.embeddings, "embeddings");
    request.embeddings.push_back(read_required_path(paths[index], fmt::format("embeddings[{}]", index)));
  }
  request.embedding_folder = read_path(given.embeddings_dir);
}

void read_mask(const sfumato_mask& given, Asked& asked, const api::Listener& listener) {
  check_flags(given.flags, SFUMATO_MASK_INVERT | SFUMATO_MASK_ONLY_MASKED, "mask");
  const sfumato_image& image = required(given.image, "mask.image");
  asked.origins.files.mask = image.name;
  pipeline::Mask& mask = asked.request.mask.emplace();
  mask.image = api::mask_from(image.picture.pixels, image.name.empty() ? "the image" : image.name, listener);
  mask.invert = (given.flags & SFUMATO_MASK_INVERT) != 0;
  mask.only_masked = (given.flags & SFUMATO_MASK_ONLY_MASKED) != 0;
  mask.blur = given.blur;
  const double padding = read_number(given.padding, "mask.padding").value_or(mask.padding);
  if (padding != std::trunc(padding) || std::abs(padding) > INT32_MAX) {
    fail(Fault::Input, "`mask.padding` is {}. Give a whole number of pixels.", padding);
  }
  mask.padding = static_cast<int64_t>(padding);
}

void read_control(const sfumato_control& given, Asked& asked) {
  check_flags(given.flags, SFUMATO_CONTROL_CANNY, "control");
  const sfumato_image& image = required(given.image, "control.image");
  asked.origins.files.controls.push_back(image.name);
  pipeline::Control& control = asked.request.controls.emplace_back();
  control.path = read_required_path(given.path, "control.path");
  control.image = image.pixels_as_read();
  control.start = given.start;
  read_into(control.strength, given.strength, "control.strength");
  read_into(control.end, given.end, "control.end");
  if ((given.flags & SFUMATO_CONTROL_CANNY) == 0) return;
  pipeline::Canny& canny = control.canny.emplace();
  read_into(canny.low, given.canny_low, "control.canny_low");
  read_into(canny.high, given.canny_high, "control.canny_high");
}

pipeline::Hires read_hires(const sfumato_hires& given) {
  pipeline::Hires hires{
      .width = read_integer(given.width), .height = read_integer(given.height), .steps = read_integer(given.steps)};
  if (const std::string upscaler = read_path(given.upscaler); !upscaler.empty()) api::choose_upscaler(upscaler, hires);
  read_into(hires.scale, given.scale, "hires.scale");
  read_into(hires.strength, given.strength, "hires.strength");
  return hires;
}

pipeline::Refiner read_refiner(const sfumato_refiner& given) {
  return {.path = read_required_path(given.path, "refiner.path"),
          .switch_at = read_number(given.switch_at, "refiner.switch_at"),
          .strength = read_number(given.strength, "refiner.strength")};
}

}  // namespace

Asked read_request(const sfumato_request* request, const api::Listener& listener) {
  const sfumato_request given = read_struct(request, "request");
  check_flags(given.flags, SFUMATO_REQUEST_LITERAL_PROMPT, "request");
  Asked asked{.request = {
                  .prompt = read_text(given.prompt, "prompt"),
                  .width = read_integer(given.width),
                  .height = read_integer(given.height),
                  .steps = read_integer(given.steps),
                  .guidance = read_number(given.cfg_scale, "cfg_scale"),
                  .clip_skip = read_integer(given.clip_skip),
                  .seed = given.seed,
                  .batch_size = read_integer(given.batch_size).value_or(1),
                  .eta = read_number(given.eta, "eta"),
                  .guidance_rescale = read_number(given.guidance_rescale, "guidance_rescale"),
                  .literal_prompt = (given.flags & SFUMATO_REQUEST_LITERAL_PROMPT) != 0,
                  .strength = read_number(given.strength, "strength"),
                  .tiny_vae = read_path(given.taesd),
                  .preview_vae = read_path(given.preview_vae),
                  .preview_interval = given.preview_interval,
                  .rough_previews = true,
              }};
  if (given.negative_prompt != nullptr)
    asked.request.negative_prompt = read_text(given.negative_prompt, "negative_prompt");
  read_sampling(given, asked.request);
  read_adapters(given, asked.request);
  if (const sfumato_image* image = given.init_image) {
    asked.request.init_image = image->pixels_as_read();
    asked.origins = {.files = {.init_image = image->name}, .colour_profile = image->picture.colour_profile};
  }
  if (given.mask != nullptr) read_mask(read_struct(given.mask, "mask"), asked, listener);
  for (const sfumato_control& control : read_structs(given.controls, given.control_count, "controls")) {
    read_control(control, asked);
  }
  if (given.hires != nullptr) asked.request.hires = read_hires(read_struct(given.hires, "hires"));
  if (given.refiner != nullptr) asked.request.refiner = read_refiner(read_struct(given.refiner, "refiner"));
  return asked;
}

}  // namespace sfumato::library
