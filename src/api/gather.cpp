#include "api/gather.h"

#include "api/gather_adapters.h"
#include "api/locate.h"
#include "image/file.h"
#include "os/file.h"
#include "pipeline/upscaler_names.h"

namespace sfumato::api {
namespace {

using pipeline::Hires;

raster::Image read_pixels(const std::string& path) { return image::read_picture(*os::open_file(path)).image; }

void choose_if_named(Namesakes& found, const Namesakes::Wanted& wanted, std::string& path) {
  if (!wanted.name.empty()) found.choose(wanted, path);
}

void gather_model(const pipeline::Provenance& names, Namesakes& found, Options& options) {
  Overrides& parts = options.overrides;
  // The built-in model is a folder, so it has no hash.
  if (options.model.empty() && names.model == kDemoModel && !names.model_hash) options.model = kDemoModel;
  if (options.model.empty() && (!names.model.empty() || names.unet.empty())) {
    found.choose({"Model", names.model, "--model"}, found.with_model_hash(found.files().find_weights(names.model)),
                 options.model);
  }
  if (names.vae) found.choose({"VAE", *names.vae, "--vae"}, parts.vae);
  choose_if_named(found, {"UNet", names.unet, "--unet"}, parts.unet);
  choose_if_named(found, {"Text encoder", names.text_encoder, "--text-encoder"}, parts.text_encoder);
  choose_if_named(found, {"Text encoder 2", names.text_encoder_2, "--text-encoder-2"}, parts.text_encoder_2);
}

void gather_networks(const pipeline::Record& record, Namesakes& found, Request& request) {
  const pipeline::Provenance& names = record.provenance;
  choose_if_named(found, {"TAESD", names.tiny_vae, "--taesd"}, request.tiny_vae);
  if (record.request.refiner && !found.choose({"Refiner", names.refiner, "--refiner"}, request.refiner->path)) {
    request.refiner.reset();
  }
  Namesakes::Paths upscalers = found.files().find_weights(names.upscaler);
  if (upscalers.empty()) upscalers = found.files().find_weights(pipeline::upscaler_file(names.upscaler));
  if (auto& hires = request.hires;
      hires && hires->upscaler == Hires::Upscaler::Network &&
      !found.choose({"Hires upscaler", names.upscaler, "--upscaler"}, upscalers, hires->path)) {
    hires->upscaler = Hires::Upscaler::Lanczos;
  }
}

void gather_pictures(const pipeline::Record& record, Namesakes& found, Request& request, PictureFiles& pictures) {
  const pipeline::Provenance& names = record.provenance;
  if (record.request.strength &&
      !found.choose_picture("Init image", names.init_image, "--init-image", pictures.init_image, read_pixels)) {
    request.strength.reset();
  }
  const auto as_mask = [](const std::string& path) { return read_mask(path); };
  if (record.request.mask &&
      (!found.choose_picture("Mask", names.mask, "--mask", pictures.mask, as_mask) || pictures.init_image.empty())) {
    request.mask.reset();
    pictures.mask.clear();
  }
  pictures.controls.resize(request.controls.size());
  size_t place = 0;
  for (size_t index = 0; index < names.controls.size(); ++index) {
    const auto& [network, picture] = names.controls[index];
    const bool has_network = found.choose({"ControlNet", network, "--controlnet", index}, request.controls[place].path);
    if (found.choose_picture("Control image", picture, "--control-image", pictures.controls[place], read_pixels) &&
        has_network) {
      ++place;
      continue;
    }
    request.controls.erase(request.controls.begin() + place);
    pictures.controls.erase(pictures.controls.begin() + place);
  }
}

}  // namespace

std::vector<std::string> gather_files(const Original& original, const Search& search, Options& options,
                                      Request& request, PictureFiles& pictures, const Listener& listener) {
  Namesakes found(original, search, listener);
  gather_model(original.record.provenance, found, options);
  gather_adapters(original.record, found, request, listener);
  gather_networks(original.record, found, request);
  gather_pictures(original.record, found, request, pictures);
  return found.missing();
}

}  // namespace sfumato::api
