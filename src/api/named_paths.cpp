#include "api/named_paths.h"

namespace sfumato::api {
namespace {

using hub::Parts;

std::vector<NamedPath> those_given(std::vector<NamedPath> paths) {
  std::erase_if(paths, [](const NamedPath& named) { return named.path->empty(); });
  return paths;
}

}  // namespace

std::vector<NamedPath> parts_of(Overrides& overrides) {
  return those_given({{"--vae", &overrides.vae, Parts::Vae},
                      {"--text-encoder", &overrides.text_encoder, Parts::TextEncoder},
                      {"--text-encoder-2", &overrides.text_encoder_2, Parts::TextEncoder2},
                      {"--unet", &overrides.unet, Parts::Unet}});
}

std::vector<NamedPath> networks_of(Request& request) {
  std::vector<NamedPath> paths{{"--taesd", &request.tiny_vae}, {"--preview-vae", &request.preview_vae}};
  for (std::string& embedding : request.embeddings) paths.push_back({"--embedding", &embedding});
  for (pipeline::Lora& lora : request.loras) paths.push_back({"--lora", &lora.path});
  if (request.hires) paths.push_back({"--upscaler", &request.hires->path});
  for (pipeline::Control& control : request.controls) paths.push_back({"--controlnet", &control.path});
  if (request.refiner) paths.push_back({"--refiner", &request.refiner->path, Parts::All});
  return those_given(std::move(paths));
}

}  // namespace sfumato::api
