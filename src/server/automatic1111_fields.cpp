#include "server/automatic1111_fields.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "api/model_files.h"
#include "pipeline/sizes.h"
#include "pipeline/upscaler_names.h"
#include "server/sampling_fields.h"
#include "server/uploads.h"

namespace sfumato::server {
namespace {

using Words = std::initializer_list<std::string_view>;

void allow_only(const Field& field, Words spellings) {
  if (!field.is_absent_or(spellings)) fail_unsupported(field);
}

void check_all_off(const Field& object, Words names) {
  for (const std::string_view name : names) {
    if (!object[name].is_off()) fail_unsupported(object[name]);
  }
}

/// Zero is how these say that they are not given.
std::optional<int64_t> unless_zero(const Field& field) { return field.is_off() ? std::nullopt : field.integer(); }

/// Those that can be both a request's fields and options.
void check_sampler_extras(const Field& object) {
  check_all_off(object, {"tiling", "s_churn", "s_min_uncond", "token_merging_ratio", "token_merging_ratio_hr"});
  for (const char* name : {"s_noise", "initial_noise_multiplier"}) allow_only(object[name], {"1"});
}

/// Clients list the extensions that they know, with each one's switch first or in each of its units.
bool is_switched_off(const Field& script) {
  const std::vector<Field> arguments = script["args"].items();
  const auto is_off = [](const Field& unit) { return unit.is_object() && unit["enabled"].flag() == false; };
  return std::ranges::all_of(arguments, is_off) || (!arguments.front().is_object() && arguments.front().is_off());
}

void check_nothing_unsupported(const Field& body) {
  check_sampler_extras(body);
  check_all_off(body, {"restore_faces", "styles", "subseed_strength", "script_name", "controlnet_units", "infotext",
                       "firstpass_image", "latent_mask"});
  for (const char* name : {"seed_resize_from_w", "seed_resize_from_h"}) allow_only(body[name], {"0", "-1"});
  for (const Field& script : body["alwayson_scripts"].members()) {
    if (!is_switched_off(script)) fail_unsupported(script);
  }
}

void read_eta(const Field& body, api::Request& request) {
  const bool is_ddim = request.sampler == pipeline::Sampler::Ddim;
  request.eta = body["eta"].number();
  if (!request.eta) request.eta = body["override_settings"][is_ddim ? "eta_ddim" : "eta_ancestral"].number();
  // Clients send 1 with every sampler.
  if (request.eta == 1 && request.sampler && pipeline::usual_eta(*request.sampler).value_or(1) == 1)
    request.eta.reset();
}

Order read_order(const Field& body, const Catalogue& catalogue, Preferences preferences) {
  check_nothing_unsupported(body);
  // SillyTavern and stable-diffusion.cpp's clients have it here.
  if (const Field skip = body["clip_skip"]; skip.integer() > 0) preferences.clip_skip = *skip.integer();
  read_preferences(body["override_settings"], catalogue, preferences);

  Order order{body["force_task_id"].text().value_or(""), preferences.model, preferences.vae};
  api::Request& request = order.request;
  read_sampling(body, request);
  read_eta(body, request);
  request.width = body["width"].integer();
  request.height = body["height"].integer();
  request.batch_size = read_count(body["batch_size"], pipeline::kMaxBatchSize);
  request.count = request.batch_size * read_count(body["n_iter"], pipeline::kMaxCount);
  request.clip_skip = preferences.clip_skip;
  request.rng = preferences.rng;
  request.rough_previews = true;
  if (preferences.shows_previews) request.preview_interval = preferences.preview_interval;

  if (const Field refiner = body["refiner_checkpoint"]; !refiner.is_absent_or({"", "none"})) {
    request.refiner = pipeline::Refiner{catalogue.find_model(*refiner.text()).path, body["refiner_switch_at"].number()};
    if (api::is_package(request.refiner->path)) fail_unsupported(refiner, "Name a model that is not a package");
  }
  if (body["save_images"].flag() == true) {
    order.listener().tell(api::Message::Kind::Note, "save_images has no effect: this server writes no files.");
  }
  return order;
}

void read_hires(const Field& body, const Catalogue& catalogue, api::Request& request) {
  allow_only(body["hr_checkpoint_name"], {"", "use same checkpoint"});
  for (const auto& [second, first, same] :
       {std::array{"hr_sampler_name", "sampler_name", "use same sampler"},
        std::array{"hr_scheduler", "scheduler", "use same scheduler"}, std::array{"hr_prompt", "prompt", ""},
        std::array{"hr_negative_prompt", "negative_prompt", ""}}) {
    if (body[second].text() != body[first].text()) allow_only(body[second], {"", same});
  }
  if (const Field guidance = body["hr_cfg"]; guidance.is_given() && guidance.number() != request.guidance) {
    fail_unsupported(guidance);
  }

  pipeline::Hires& hires = request.hires.emplace();
  hires.scale = body["hr_scale"].number().value_or(hires.scale);
  hires.width = unless_zero(body["hr_resize_x"]);
  hires.height = unless_zero(body["hr_resize_y"]);
  hires.steps = unless_zero(body["hr_second_pass_steps"]);
  hires.strength = body["denoising_strength"].number().value_or(hires.strength);
  // Older clients give the final size as the width and height.
  if (!body["firstphase_width"].is_off() || !body["firstphase_height"].is_off()) {
    hires.width = std::exchange(request.width, unless_zero(body["firstphase_width"]));
    hires.height = std::exchange(request.height, unless_zero(body["firstphase_height"]));
  }

  const std::string upscaler = body["hr_upscaler"].word().value_or("Latent");
  // With "None", AUTOMATIC1111 resizes as with Lanczos.
  if (pipeline::choose_upscaler(upscaler == "None" ? "Lanczos" : upscaler, hires)) return;
  hires.upscaler = pipeline::Hires::Upscaler::Network;
  hires.path = catalogue.find_upscaler(upscaler).path;
}

/// The defaults are AUTOMATIC1111's.
pipeline::Mask read_mask(const Field& body, const api::Listener& listener) {
  constexpr double kBlur = 4;
  allow_only(body["mask_round"], {"1"});
  std::optional<double> blur = body["mask_blur"].number();
  if (!blur) {
    blur = body["mask_blur_x"].number().value_or(kBlur);
    if (body["mask_blur_y"].number().value_or(kBlur) != blur) {
      fail(Fault::Input, "mask_blur_x and mask_blur_y differ, which is not supported. Give one mask_blur.");
    }
  }
  // Clients send 0 unasked, so this cannot be refused.
  if (const Field fill = body["inpainting_fill"]; !fill.is_absent_or({"1"})) {
    listener.tell(api::Message::Kind::Warning,
                  fmt::format("inpainting_fill {} is not supported. The masked part starts as it is, as with 1; a "
                              "higher --strength leaves less of it.",
                              fill.shown_value()));
  }
  return {.image = api::mask_from(read_upload(body["mask"]).image, "--mask", listener),
          .invert = body["inpainting_mask_invert"].flag().value_or(false),
          .blur = *blur,
          .only_masked = body["inpaint_full_res"].flag().value_or(true),
          .padding = body["inpaint_full_res_padding"].integer().value_or(0)};
}

/// The largest middle part that has the shape.
raster::Image cropped(const raster::Image& image, pipeline::Size shape) {
  const int64_t width = std::clamp<int64_t>(image.height * shape.width / shape.height, 1, image.width);
  const int64_t height = std::clamp<int64_t>(image.width * shape.height / shape.width, 1, image.height);
  return raster::crop(image, {(image.width - width) / 2, (image.height - height) / 2, width, height});
}

void apply_resize_mode(const Field& mode, api::Request& request) {
  if (mode.is_off() || !request.width || !request.height || (request.mask && request.mask->only_masked)) return;
  api::check_limits(request);
  const pipeline::Size wanted{*request.width, *request.height};
  const pipeline::Size given = pipeline::extent_of(*request.init_image);
  // Mode 2 pads the picture to the shape, and 3 resizes its latent.
  if (given == wanted || (mode.is_absent_or({"1", "2"}) && pipeline::have_one_shape(given, wanted))) return;
  if (mode.integer() != 1) fail_unsupported(mode, "Use 0 to stretch the picture, or 1 to crop it");
  request.init_image = cropped(*request.init_image, wanted);
  if (request.mask) request.mask->image = cropped(request.mask->image, wanted);
}

}  // namespace

void read_preferences(const Field& settings, const Catalogue& catalogue, Preferences& preferences) {
  check_sampler_extras(settings);
  check_all_off(settings, {"eta_noise_seed_delta", "face_restoration", "img2img_fix_steps", "img2img_extra_noise",
                           "img2img_color_correction", "always_discard_next_to_last_sigma", "sgm_noise_multiplier",
                           "sigma_min", "sigma_max", "rho", "skip_early_cond", "token_merging_ratio_img2img",
                           "use_old_emphasis_implementation", "use_old_karras_scheduler_sigmas", "sdxl_crop_top",
                           "sdxl_crop_left", "forge_additional_modules"});
  for (const char* name : {"sd_hypernetwork", "sd_lora"}) allow_only(settings[name], {"", "none"});
  allow_only(settings["emphasis"], {"original"});
  allow_only(settings["inpainting_mask_weight"], {"1"});
  allow_only(settings["sd_noise_schedule"], {"default"});
  allow_only(settings["sd_vae_decode_method"], {"full"});

  if (const auto name = settings["sd_model_checkpoint"].word()) preferences.model = catalogue.find_model(*name).title;
  if (const Field vae = settings["sd_vae"]; vae.is_given()) {
    preferences.vae = vae.is_absent_or({"", "automatic", "none"}) ? "" : catalogue.find_vae(*vae.text()).title;
  }
  preferences.clip_skip = settings["CLIP_stop_at_last_layers"].integer().value_or(preferences.clip_skip);
  if (const auto source = settings["randn_source"].word()) preferences.rng = api::parse_rng(*source);
  preferences.shows_previews = settings["live_previews_enable"].flag().value_or(preferences.shows_previews);
  if (const auto interval = settings["show_progress_every_n_steps"].integer()) {
    preferences.preview_interval = std::clamp<int64_t>(*interval, 0, pipeline::kMaxSteps);
  }
}

Order read_txt2img(const Field& body, const Catalogue& catalogue, Preferences preferences) {
  for (const char* name : {"init_images", "mask"}) {
    if (!body[name].is_off()) fail(Fault::Input, "txt2img takes no {}. Send this to img2img.", name);
  }
  Order order = read_order(body, catalogue, std::move(preferences));
  if (body["enable_hr"].flag() == true) read_hires(body, catalogue, order.request);
  return order;
}

Order read_img2img(const Field& body, const Catalogue& catalogue, Preferences preferences) {
  Order order = read_order(body, catalogue, std::move(preferences));
  api::Request& request = order.request;
  const std::vector<Field> images = body["init_images"].items();
  if (images.size() != 1) {
    fail(Fault::Input, "init_images has {} pictures. Send exactly one, in base 64.", images.size());
  }
  image::Picture picture = read_upload(images.front());
  request.init_image = std::move(picture.image);
  order.colour_profile = std::move(picture.colour_profile);
  request.strength = body["denoising_strength"].number();
  if (!body["mask"].is_off()) request.mask = read_mask(body, order.listener());
  apply_resize_mode(body["resize_mode"], request);
  return order;
}

}  // namespace sfumato::server
