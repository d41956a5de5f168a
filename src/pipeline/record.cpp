#include "pipeline/record.h"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/tags.h"
#include "base/hash.h"
#include "pipeline/names.h"
#include "pipeline/upscaler_names.h"

namespace sfumato::pipeline {
namespace {

/// Leaves out whatever is absent or empty.
struct Line {
  formats::NamedValues values;

  template <typename Value>
  void add(std::string name, const Value& value) {
    if (std::string text = fmt::format("{}", value); !text.empty())
      values.emplace_back(std::move(name), std::move(text));
  }
  template <typename Value>
  void add(std::string name, const std::optional<Value>& value) {
    if (value) add(std::move(name), *value);
  }
  void add(const std::string& name, const Source& source) {
    add(name, source.name);
    add(name + " hash", source.hash);
  }
};

std::string size_text(int64_t width, int64_t height) { return fmt::format("{}x{}", width, height); }

void add_model(Line& line, const Provenance& provenance) {
  line.add("Model hash", provenance.model_hash);
  line.add("Model", provenance.model);
  line.add("VAE", provenance.vae);
  line.add("UNet", provenance.unet);
  line.add("Text encoder", provenance.text_encoder);
  line.add("Text encoder 2", provenance.text_encoder_2);
}

void add_mask(Line& line, const Mask& mask, const Source& source) {
  line.add("Mask", source);
  if (mask.invert) line.add("Mask mode", "Inpaint not masked");
  if (mask.blur > 0) line.add("Mask blur", mask.blur);
  if (!mask.only_masked) return;
  line.add("Inpaint area", "Only masked");
  line.add("Masked area padding", mask.padding);
}

std::string control_text(const Control& control, const Provenance::Control& names) {
  Line line;
  line.add("Module", control.canny ? "canny" : "none");
  line.add("Model", names.network);
  line.add("Weight", control.strength);
  if (control.canny) {
    line.add("Threshold A", control.canny->low);
    line.add("Threshold B", control.canny->high);
  }
  line.add("Guidance Start", control.start);
  line.add("Guidance End", control.end);
  line.add("Image", names.image);
  return formats::named_values_text(line.values);
}

void add_hires(Line& line, const Request& request, const std::string& network) {
  const Hires& hires = *request.hires;
  // AUTOMATIC1111 has one strength, since it never has both an init image and a second pass.
  line.add(request.init_image ? "Hires strength" : "Denoising strength", hires.strength);
  if (hires.width || hires.height) {
    line.add("Hires resize", size_text(hires.width.value_or(0), hires.height.value_or(0)));
  } else {
    line.add("Hires upscale", hires.scale);
  }
  line.add("Hires steps", hires.steps);
  line.add("Hires upscaler", hires.upscaler == Hires::Upscaler::Network ? network : upscaler_label(hires));
}

/// Adds a tag for each LoRA that it does not name.
std::string with_lora_tags(const std::string& prompt, const std::vector<LoraReport>& loras) {
  if (loras.empty()) return prompt;
  const adapters::TaggedPrompt tagged = adapters::take_tags(prompt);
  // A flag may have overruled one of the prompt's.
  const bool keeps_own = std::ssize(tagged.tags) == std::ranges::count_if(loras, &LoraReport::in_prompt);
  std::string result = keeps_own ? prompt : tagged.words;
  for (const LoraReport& lora : loras) {
    if (!lora.in_prompt || !keeps_own) result += (result.empty() ? "" : " ") + lora.tag();
  }
  return result;
}

void add_prompt_settings(Line& line, const Request& request, const Settings& settings) {
  if (request.negative_prompt == "") line.add("Empty negative prompt", "True");
  if (request.literal_prompt) line.add("Loras", with_lora_tags("", settings.loras));
  for (size_t index = 0; index < settings.embeddings.size(); ++index) {
    line.add(fmt::format("Embedding {}", index), settings.embeddings[index]);
  }
}

}  // namespace

std::string pixel_hash(const raster::Image& image) {
  return hash_of(std::as_bytes(std::span(image.bytes))).hex().substr(0, 10);
}

std::vector<std::string> recorded_loras(const Request& request, const Settings& settings) {
  std::vector<LoraReport> left = settings.loras;
  std::vector<std::string> paths;
  if (left.empty()) return paths;
  const std::string text = with_lora_tags(request.literal_prompt ? "" : request.prompt, left);
  for (const adapters::Tag& tag : adapters::take_tags(text).tags) {
    const auto lora =
        std::ranges::find(left, adapters::Tag{tag.name, tag.unet_scale, tag.text_scale}.text(), &LoraReport::tag);
    paths.push_back(lora == left.end() ? "" : lora->path);
    if (lora != left.end()) left.erase(lora);
  }
  return paths;
}

formats::Parameters parameters_of(const Request& request, const Settings& settings, uint64_t seed,
                                  const Provenance& provenance) {
  Line line;
  line.add("Steps", settings.sampling.steps);
  line.add("Sampler", label_of(settings.sampling.sampler));
  line.add("Schedule type", label_of(settings.sampling.schedule));
  line.add("CFG scale", settings.guidance);
  line.add("Seed", seed);
  line.add("Size", size_text(settings.width, settings.height));
  add_model(line, provenance);
  if (settings.clip_skip > 1) line.add("Clip skip", settings.clip_skip);
  if (provenance.prediction) line.add("Prediction", name_of(*provenance.prediction));
  if (provenance.zero_terminal_snr) line.add("Noise Schedule", "Zero Terminal SNR");
  if (request.guidance_rescale || settings.guidance_rescale > 0) line.add("CFG Rescale", settings.guidance_rescale);
  line.add(settings.sampling.sampler == Sampler::Ddim ? "Eta DDIM" : "Eta", request.eta);
  add_prompt_settings(line, request, settings);

  line.add("Init image", provenance.init_image);
  line.add("Denoising strength", settings.strength);
  if (request.mask) add_mask(line, *request.mask, provenance.mask);
  for (size_t index = 0; index < request.controls.size(); ++index) {
    const Provenance::Control names =
        index < provenance.controls.size() ? provenance.controls[index] : Provenance::Control();
    line.add(fmt::format("ControlNet {}", index), control_text(request.controls[index], names));
  }
  if (request.hires) add_hires(line, request, provenance.upscaler);
  if (settings.refiner) {
    line.add("Refiner", provenance.refiner);
    line.add("Refiner switch at", settings.refiner->switch_at);
    line.add("Refiner strength", settings.refiner->strength);
  }
  if (!request.tiny_vae.empty()) line.add("VAE Decoder", "TAESD");
  line.add("TAESD", provenance.tiny_vae);
  line.add("Fingerprints", formats::named_values_text(provenance.fingerprints));
  line.add("Precision", provenance.precision);
  line.add("Weights", provenance.weights);
  line.add("RNG", label_of(request.rng));
  line.add("Version", "Sfumato " + provenance.version);
  // Always, since a text of ours without it is from the first release, which read every prompt literally.
  line.add("Prompt syntax", request.literal_prompt ? "literal" : "A1111");

  return {request.literal_prompt ? request.prompt : with_lora_tags(request.prompt, settings.loras),
          request.negative_prompt.value_or(""), std::move(line.values)};
}

}  // namespace sfumato::pipeline
