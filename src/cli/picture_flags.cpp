#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cli/flags.h"
#include "pipeline/upscaler_names.h"

namespace sfumato::cli {
namespace {

using pipeline::Control;
using pipeline::Hires;

void add_init_image_flags(CommandLine& line, Draft& draft) {
  line.add_heading("Image to image");
  line.add({"-i,--init-image,--init-img", "PATH", "A PNG, JPEG or WebP to draw over. The default size keeps its shape",
            path_into(draft.filing.pictures.init_image)});
  line.add({"--strength,--denoising-strength", "X", "From 0 to 1: how much of it changes. Default: 0.75",
            into(draft.request.strength)});
  line.add({"--mask", "PATH", "White is repainted, and the rest is kept exactly, at the photo's size",
            path_into(draft.filing.pictures.mask)});
  line.add({"--invert-mask", "", "Repaint the rest instead", into(draft.mask.invert)});
  line.add({"--mask-blur", "X", "Softens the mask's edge by this many pixels. Default: 0", into(draft.mask.blur)});
  line.add(
      {"--only-masked", "", "Spend all the model's pixels on the mask's surroundings", into(draft.mask.only_masked)});
  line.add({"--mask-padding", "N", "How far those reach, in pixels. Default: 32", into(draft.mask.padding)});
}

/// Which ControlNet this use of a flag is for. Given once for each, they go in order; otherwise each goes with the
/// --controlnet before it.
size_t control_index(const CommandLine& line, Draft& draft, const std::string& flag) {
  const size_t recorded = draft.original ? draft.original->record.request.controls.size() : 0;
  const size_t count = std::max({line.values("--controlnet").size(), recorded, size_t{1}});
  draft.request.controls.resize(count);
  draft.filing.pictures.controls.resize(count);
  const size_t earlier = draft.control_uses[flag]++;
  return line.values(flag).size() == count ? earlier : std::max<size_t>(draft.control_uses["--controlnet"], 1) - 1;
}

void add_control_flags(CommandLine& line, Draft& draft) {
  const auto add = [&](const char* names, const char* value, const char* help, auto read) {
    const auto read_for_control = [&line, &draft, read](const std::string& flag, const std::string& text) {
      const size_t index = control_index(line, draft, flag);
      if (draft.control_uses[fmt::format("{} {}", flag, index)]++ == 1) {
        draft.messages.push_back(
            {api::Message::Kind::Warning, fmt::format("{} is given more than once for one ControlNet, and only the "
                                                      "last counts. Put each after its own --controlnet.",
                                                      flag)});
      }
      read(draft.request.controls[index], draft.filing.pictures.controls[index])(flag, text);
    };
    line.add({.names = names, .value = value, .help = help, .read = read_for_control, .repeats = true});
  };
  const auto canny_of = [](Control& control) -> pipeline::Canny& {
    return control.canny ? *control.canny : control.canny.emplace();
  };
  line.add_heading("ControlNet");
  add("--controlnet,--control-net", "MODEL", "Repeats, each followed by its own flags",
      [](Control& control, auto&) { return path_into(control.path); });
  add("--control-image", "PATH", "The picture that steers it",
      [](auto&, std::string& image) { return path_into(image); });
  add("--control-strength", "X", "Default: 1", [](Control& control, auto&) { return into(control.strength); });
  add("--control-start", "X", "The share of the steps after which it starts. Default: 0",
      [](Control& control, auto&) { return into(control.start); });
  add("--control-end", "X", "And after which it ends. Default: 1",
      [](Control& control, auto&) { return into(control.end); });
  add("--canny", "", "Give it the picture's edges",
      [=](Control& control, auto&) { return [&](auto&, auto&) { canny_of(control); }; });
  add("--canny-low", "X", "The gradient at which an edge goes on. Default: 100",
      [=](Control& control, auto&) { return into(canny_of(control).low); });
  add("--canny-high", "X", "The gradient at which one starts. Default: 200",
      [=](Control& control, auto&) { return into(canny_of(control).high); });
}

void add_hires_flags(CommandLine& line, Draft& draft) {
  Hires& hires = draft.hires;
  const std::vector<std::string_view> upscalers = pipeline::upscaler_names();
  line.add_heading("Upscaling");
  line.add({"--hires", "", "Enlarge the picture and draw over it. Each flag below implies this"});
  line.add({"--hires-scale", "X", "Default: 2", into(hires.scale)});
  line.add({"--hires-width", "N", "In place of a scale. Alone, it keeps the shape", into(hires.width)});
  line.add({"--hires-height", "N", "Likewise", into(hires.height)});
  line.add({"--hires-steps", "N", "Default: as many as the first pass has", into(hires.steps)});
  line.add({"--hires-strength,--hires-denoising-strength", "X", "From 0 to 1. Default: 0.7", into(hires.strength)});
  line.add({"--upscaler,--hires-upscaler", "MODEL", "latent, lanczos or an ESRGAN file. Default: latent",
            [&](auto&, auto& text) { api::choose_upscaler(text, hires); }, Words(upscalers.begin(), upscalers.end())});
}

void add_refiner_flags(CommandLine& line, Draft& draft) {
  line.add_heading("Refiner and decoder");
  line.add({"--refiner", "MODEL", "A second model for the last steps, such as SDXL's refiner",
            path_into(draft.refiner.path)});
  line.add(
      {"--refiner-switch-at", "X", "From 0 to 1: where it takes over. Default: 0.8", into(draft.refiner.switch_at)});
  line.add({"--refiner-strength", "X", "Instead, it draws over the finished picture at this strength. Try 0.3",
            into(draft.refiner.strength)});
  line.add({"--taesd", "MODEL", "A tiny autoencoder, which decodes much faster than the VAE",
            path_into(draft.request.tiny_vae)});
}

void finish_mask(const CommandLine& line, Draft& draft) {
  if (!draft.request.mask && !line.has("--mask")) {
    return warn_of_idle(line, draft, {"--invert-mask", "--mask-blur", "--only-masked", "--mask-padding"}, "--mask");
  }
  if (!draft.mask.only_masked) warn_of_idle(line, draft, {"--mask-padding"}, "--only-masked");
  draft.request.mask = draft.mask;
}

void finish_controls(const CommandLine& line, Draft& draft) {
  std::vector<Control>& controls = draft.request.controls;
  const size_t recorded = draft.original ? draft.original->record.request.controls.size() : 0;
  if (recorded == 0 && !line.has("--controlnet")) {
    if (line.has("--control-image")) fail(Fault::Input, "--control-image needs a --controlnet to read it. Give one.");
    warn_of_idle(line, draft,
                 {"--control-strength", "--control-start", "--control-end", "--canny", "--canny-low", "--canny-high"},
                 "--controlnet");
    controls.clear();
    draft.filing.pictures.controls.clear();
  }
  for (size_t index = recorded; index < controls.size(); ++index) {
    std::string& image = draft.filing.pictures.controls[index];
    // Other hints are not photos, so only edges can be taken from the one that is drawn over.
    if (image.empty() && controls[index].canny) image = draft.filing.pictures.init_image;
    if (!image.empty()) continue;
    fail(Fault::Input, "--controlnet {} has no picture to follow. Put --control-image after it.", controls[index].path);
  }
}

void finish_hires(const CommandLine& line, Draft& draft) {
  const bool has_size = line.has("--hires-width") || line.has("--hires-height");
  if (has_size && line.has("--hires-scale")) {
    draft.messages.push_back(
        {api::Message::Kind::Warning, "--hires-scale has no effect with --hires-width or --hires-height."});
  }
  const bool is_asked =
      std::ranges::any_of(Words{"--hires", "--hires-scale", "--hires-steps", "--hires-strength", "--upscaler"},
                          [&](const std::string& flag) { return line.has(flag); });
  if (has_size || is_asked || draft.request.hires) draft.request.hires = draft.hires;
}

void finish_refiner(const CommandLine& line, Draft& draft) {
  if (!draft.request.refiner && !line.has("--refiner")) {
    return warn_of_idle(line, draft, {"--refiner-switch-at", "--refiner-strength"}, "--refiner");
  }
  draft.request.refiner = draft.refiner;
}

}  // namespace

void add_picture_flags(CommandLine& line, Draft& draft) {
  add_init_image_flags(line, draft);
  add_control_flags(line, draft);
  add_hires_flags(line, draft);
  add_refiner_flags(line, draft);
}

void finish_picture_flags(const CommandLine& line, Draft& draft) {
  finish_mask(line, draft);
  finish_controls(line, draft);
  finish_hires(line, draft);
  finish_refiner(line, draft);
}

}  // namespace sfumato::cli
