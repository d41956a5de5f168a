#include "api/provenance.h"

#include <fmt/core.h>

#include <utility>

#include "api/fingerprint.h"
#include "api/model_files.h"

namespace sfumato::api {
namespace {

std::string name_if_given(const std::string& asked, const std::string& found) {
  return asked.empty() ? "" : model_name(asked, found);
}

pipeline::Source source_of(const std::filesystem::path& file, const raster::Image& pixels) {
  return {repair_utf8(file.filename().string()), pipeline::pixel_hash(pixels)};
}

}  // namespace

pipeline::Provenance provenance_of(const Options& asked, const Options& found, const Request& request_asked,
                                   const Request& request_found, const PictureFiles& pictures) {
  const auto part = [&](std::string Overrides::* path) {
    return name_if_given(asked.overrides.*path, found.overrides.*path);
  };
  pipeline::Provenance result{
      .model = name_if_given(asked.model, found.model),
      .vae = asked.overrides.vae.empty() ? std::nullopt : std::optional(part(&Overrides::vae)),
      .prediction = asked.overrides.prediction,
      .version = std::string(version()),
      .unet = part(&Overrides::unet),
      .text_encoder = part(&Overrides::text_encoder),
      .text_encoder_2 = part(&Overrides::text_encoder_2),
      .zero_terminal_snr = asked.overrides.zero_terminal_snr.value_or(false),
      .tiny_vae = name_if_given(request_asked.tiny_vae, request_found.tiny_vae),
  };
  // f16 is a GPU's default, and a CPU would refuse it.
  if (asked.precision && asked.precision != Precision::Half) result.precision = flag_value(*asked.precision);
  if (asked.weights) result.weights = name_of(*asked.weights);

  if (request_found.init_image) result.init_image = source_of(pictures.init_image, *request_found.init_image);
  if (request_found.mask) result.mask = source_of(pictures.mask, request_found.mask->image);
  for (size_t index = 0; index < request_found.controls.size(); ++index) {
    const pipeline::Control& control = request_found.controls[index];
    result.controls.push_back(
        {name_if_given(request_asked.controls[index].path, control.path),
         source_of(index < pictures.controls.size() ? pictures.controls[index] : "", control.image)});
  }
  if (request_found.hires) result.upscaler = name_if_given(request_asked.hires->path, request_found.hires->path);
  if (request_found.refiner) result.refiner = name_if_given(request_asked.refiner->path, request_found.refiner->path);
  return result;
}

formats::NamedValues fingerprints_of(const Options& found, const Request& request_found, const Settings& settings) {
  formats::NamedValues result;
  const auto add = [&](std::string role, const std::string& path) {
    if (path.empty()) return;
    if (std::string print = fingerprint_of(path); !print.empty())
      result.emplace_back(std::move(role), std::move(print));
  };
  add("VAE", found.overrides.vae);
  add("UNet", found.overrides.unet);
  add("Text encoder", found.overrides.text_encoder);
  add("Text encoder 2", found.overrides.text_encoder_2);
  const std::vector<std::string> loras = pipeline::recorded_loras(request_found, settings);
  for (size_t index = 0; index < loras.size(); ++index) add(fmt::format("LoRA {}", index), loras[index]);
  for (size_t index = 0; index < request_found.controls.size(); ++index) {
    add(fmt::format("ControlNet {}", index), request_found.controls[index].path);
  }
  if (request_found.hires) add("Hires upscaler", request_found.hires->path);
  if (request_found.refiner) add("Refiner", request_found.refiner->path);
  add("TAESD", request_found.tiny_vae);
  return result;
}

}  // namespace sfumato::api
