#include "pipeline/networks.h"

#include <array>
#include <memory>
#include <string>

#include "base/error.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::Files;

/// The network that was last opened for one purpose.
template <typename Network>
class Slot {
 public:
  const Network& at(const Files& files, const std::string& path, const auto& open) {
    auto file = files.kind(path) == Files::Kind::File ? files.open(path) : nullptr;
    const bool is_unchanged = file && file_ ? is_same_file(*file, *file_) : file == file_;
    if (!network_ || path != path_ || !is_unchanged) {
      network_ = open(files, path);
      path_ = path;
      file_ = std::move(file);
    }
    return *network_;
  }

 private:
  std::string path_;
  /// Null for a folder.
  std::shared_ptr<const ByteSource> file_;
  std::optional<Network> network_;
};

bool has_upscaler(const Request& request) {
  return request.hires && request.hires->upscaler == Hires::Upscaler::Network;
}

checkpoint::Checkpoint open_refiner(const Files& files, const std::string& path, const checkpoint::ModelSpec& model) {
  checkpoint::Checkpoint refiner = checkpoint::open(files, path, {.safety_checker = false});
  const checkpoint::ModelSpec& spec = refiner.spec;
  // A tiny VAE has its scale built in, so that tells nothing.
  const bool has_other_scale =
      !spec.vae.is_tiny && !model.vae.is_tiny && spec.vae.latent_scale.value != model.vae.latent_scale.value;
  if (has_other_scale || spec.unet.out_channels != model.unet.out_channels) {
    fail(Fault::Input,
         "--refiner {} is an {} model, which works on other latents than this {} model. Give one that was made for it.",
         path, spec.family, model.family);
  }
  if (spec.needs_probe()) {
    fail(Fault::Input,
         "--refiner {} does not say whether it predicts eps or v. Put its .yaml file beside it, or give its diffusers "
         "folder.",
         path);
  }
  return refiner;
}

}  // namespace

struct OpenFiles {
  std::array<Slot<checkpoint::ControlNet>, kMaxControls> controls;
  Slot<checkpoint::Checkpoint> refiner;
  Slot<checkpoint::TinyVae> tiny_decoder;
  Slot<checkpoint::TinyVae> previewer;
  Slot<checkpoint::Upscaler> upscaler;
};

std::string network_flags(const Request& request) {
  std::string flags;
  const auto add = [&](std::string_view flag, bool is_given) {
    if (is_given) flags += fmt::format("{}{}", flags.empty() ? "" : " and ", flag);
  };
  add("--controlnet", !request.controls.empty());
  add("--refiner", request.refiner.has_value());
  add("--upscaler", has_upscaler(request));
  add("--taesd", !request.tiny_vae.empty());
  add("--preview-vae", !request.preview_vae.empty() && request.preview_interval > 0);
  return flags;
}

Networks open_networks(Model& model, const Request& request, std::vector<Message>& messages) {
  const checkpoint::ModelSpec& spec = model.checkpoint.spec;
  OpenFiles open = model.open_files ? *model.open_files : OpenFiles{};
  const auto tiny_vae = [&](Slot<checkpoint::TinyVae>& slot, const std::string& at, std::string_view flag) {
    checkpoint::TinyVae tiny = slot.at(model.files(flag), at, [&](const Files& files, const std::string& path) {
      return checkpoint::open_tiny_vae(files, path, spec, flag);
    });
    if (!tiny.doubt.empty()) messages.push_back({Message::Kind::Warning, tiny.doubt});
    return tiny;
  };

  Networks networks;
  for (const Control& control : request.controls) {
    networks.controls.push_back(open.controls[networks.controls.size()].at(
        model.files("--controlnet"), control.path,
        [&](const Files& files, const std::string& path) { return checkpoint::open_controlnet(files, path, spec); }));
  }
  if (request.refiner) {
    networks.refiner =
        open.refiner.at(model.files("--refiner"), request.refiner->path,
                        [&](const Files& files, const std::string& path) { return open_refiner(files, path, spec); });
  }
  if (!request.tiny_vae.empty()) networks.tiny_decoder = tiny_vae(open.tiny_decoder, request.tiny_vae, "--taesd");
  if (request.preview_interval > 0) {
    networks.previewer = request.preview_vae.empty() ? networks.tiny_decoder
                                                     : tiny_vae(open.previewer, request.preview_vae, "--preview-vae");
  }
  if (has_upscaler(request)) {
    networks.upscaler = open.upscaler.at(model.files("--upscaler"), request.hires->path, checkpoint::open_upscaler);
  }

  model.open_files = std::make_shared<OpenFiles>(std::move(open));
  const auto attach = [&](Component component, const auto& network) {
    if (network) model.attach(component, network->tensors);
  };
  for (size_t index = 0; index < networks.controls.size(); ++index) {
    attach(control_component(index), &networks.controls[index]);
  }
  attach(kRefinerText, networks.refiner);
  attach(kRefiner, networks.refiner);
  attach(kTinyDecoder, networks.tiny_decoder);
  attach(kPreviewer, networks.previewer);
  attach(kUpscaler, networks.upscaler);
  return networks;
}

}  // namespace sfumato::pipeline
