#include "base/error.h"
#include "cli/flags.h"
#include "pipeline/schedule.h"

namespace sfumato::cli {
namespace {

/// Some flags stand in for settings other than their own, which must then not be taken from the image.
void give_way(const CommandLine& line, Draft& draft) {
  api::Request& request = draft.request;
  if (line.has("--preset") && lower_case(line.values("--preset").back()) != "none") {
    request.steps = std::nullopt;
    request.guidance = std::nullopt;
    request.sampler = std::nullopt;
    request.schedule = std::nullopt;
  }
  if (line.has("--sampler") && request.schedule) {
    const pipeline::Sampler sampler = api::parse_sampler(line.values("--sampler").back()).sampler;
    if (has_fixed_stride(sampler) && !is_evenly_timed(*request.schedule)) request.schedule = std::nullopt;
  }
  if (line.has("--hires-scale") || line.has("--hires-width") || line.has("--hires-height")) {
    draft.hires.width = draft.hires.height = std::nullopt;
  }
  if (line.has("--refiner-switch-at") || line.has("--refiner-strength")) draft.refiner = {};
}

}  // namespace

void add_output_flags(CommandLine& line, Draft& draft) {
  line.add_heading("Output");
  line.add({"-o,--output", "PATH", "A .png, .jpg or .webp file, or a folder for numbered PNGs. Default: this folder",
            into(draft.output)});
  line.add({"--count", "N", "Images in all; image i uses seed + i. Default: 1", into(draft.request.count)});
  line.add({"--quality", "N", "From 1 to 100, for JPEG and WebP, which is lossless at 100. Default: 95",
            into(draft.filing.quality)});
  line.add({"--preview,--preview-path", "PATH", "A picture file that follows the drawing, step by step",
            path_into(draft.filing.preview)});
  line.add({"--preview-vae", "MODEL", "The tiny autoencoder that decodes it. Default: that of --taesd",
            path_into(draft.request.preview_vae)});
  line.add({"--preview-interval", "N", "Steps from one preview to the next. Default: 1",
            into(draft.request.preview_interval)});
}

void finish_output_flags(const CommandLine& line, Draft& draft) {
  api::Request& request = draft.request;
  if (!draft.original) warn_of_idle(line, draft, {"--model-dir", "--skip-missing"}, "--from");
  if (draft.filing.preview.empty()) {
    warn_of_idle(line, draft, {"--preview-vae", "--preview-interval"}, "--preview");
    request.preview_vae.clear();
    request.preview_interval = 0;
    return;
  }
  if (!line.has("--preview-interval")) request.preview_interval = 1;
  if (request.preview_interval < 1)
    fail(Fault::Input, "--preview-interval {} is out of range. Give 1 or more.", request.preview_interval);
  if (request.preview_vae.empty()) request.preview_vae = request.tiny_vae;
  if (request.preview_vae.empty()) {
    fail(Fault::Input,
         "--preview needs a tiny autoencoder. Give --preview-vae madebyollin/taesd, or madebyollin/taesdxl for SDXL.");
  }
}

void add_repeat_flags(CommandLine& line, Draft& draft) {
  line.add_heading("Repeating an image");
  line.add({"--from", "PATH", "Take the settings from an image by Sfumato or AUTOMATIC1111. Flags override them"});
  line.add({.names = "--model-dir,--ckpt-dir",
            .value = "DIR",
            .help = "Where to look for the files that it names, besides its own folder. Repeats",
            .read = [&](auto& flag, auto& text) { draft.search.folders.push_back(parse_path(flag, text)); },
            .repeats = true});
  line.add({"--skip-missing", "", "Draw without those that are not found", into(draft.search.skip_missing)});
}

void start_from_original(const CommandLine& line, Draft& draft) {
  if (!line.has("--from")) return;
  const api::Original& original =
      draft.original.emplace(api::read_original(parse_path("--from", line.values("--from").back()), draft.listener()));
  api::Request& request = draft.request;
  api::adopt_settings(original, draft.options, request);
  draft.filing.sources.push_back(original.path);
  draft.seed = original.record.seed;
  draft.mask = request.mask.value_or(draft.mask);
  draft.hires = request.hires.value_or(draft.hires);
  draft.refiner = request.refiner.value_or(draft.refiner);
  const bool has_new_prompt = line.has("--prompt") || line.has("--prompt-file") || line.has("--negative-prompt") ||
                              line.has("--negative-prompt-file");
  if (original.record.predates_prompt_syntax && !has_new_prompt) request.literal_prompt = true;
  give_way(line, draft);
}

}  // namespace sfumato::cli
