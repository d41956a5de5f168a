#include "checkpoint/controlnet.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "checkpoint/architecture.h"
#include "checkpoint/facts.h"
#include "checkpoint/identity.h"
#include "checkpoint/model_name.h"
#include "checkpoint/recognition.h"

namespace sfumato::checkpoint {
namespace {

void refuse_variant(const Sources& sources, std::string_view what, Verdict& verdict) {
  verdict.refuse("{} is {}, which is not supported yet. Use a plain ControlNet for SD 1.x, SD 2.x or SDXL.",
                 sources.path, what);
}

void check_is_controlnet(const Sources& sources, Verdict& verdict) {
  if (sources.is_pipeline_folder) {
    return verdict.refuse("{} is a whole model's folder, not a ControlNet. Give it to -m.", sources.path);
  }
  const Fragment& fragment = recognize(sources.main->tensors);
  if (const Foreign* foreign = find_foreign(sources)) {
    refuse_variant(sources, fmt::format("for {}", foreign->title), verdict);
  } else if (fragment.kind == Kind::ControlNet && (fragment.flag.empty() || !sources.controlnet.found())) {
    refuse_variant(sources, fragment.flag.empty() ? fragment.title : "a ControlNet of another design", verdict);
  } else if (!sources.controlnet.found()) {
    verdict.refuse("{} is {}, not a ControlNet. Give {}.", sources.path, fragment.title,
                   fragment.flag.empty() ? "a ControlNet's file or folder" : fmt::format("it to {}", fragment.flag));
  }
}

/// SD 1.5's "shuffle" ControlNet gives the UNet only each residual's mean. Its file has no mark of that but its name.
bool pools_globally(const Sources& sources, Family family) {
  const Config& config = sources.controlnet.config;
  if (config.exists()) return config.flag("global_pool_conditions").value_or(false);
  if (sources.sidecar.has("model.params"))
    return sources.sidecar.flag("model.params.global_average_pooling").value_or(false);
  return family == Family::Sd1 && mentions(base_name(sources.path), "shuffle");
}

void check_suits(const ControlNetSpec& spec, Family family, const std::string& path, const ModelSpec& model) {
  if (name_of(family) != model.family) {
    fail(Fault::Input, "{} is a ControlNet for {} models, but this model is {}. Use a ControlNet that was made for {}.",
         path, name_of(family), model.family, model.family);
  }
  const auto require_same = [&](std::string_view what, const auto& its, const auto& models) {
    if (its == models) return;
    fail(Fault::Input,
         "{} is a ControlNet for another kind of {} model: its {} is {}, but the model's is {}. Use one that was made "
         "for this model.",
         path, model.family, what, its, models);
  };
  const auto widths = [](const UNetSpec& unet) {
    const std::vector<int64_t> skips = unet.skip_widths();
    return fmt::format("{} and {}", fmt::join(skips, ", "),
                       unet.middle.empty() ? skips.back() : unet.middle.back().width);
  };
  const UNetSpec& copy = spec.copy;
  const UNetSpec& unet = model.unet;
  if (copy.context_width > 0) require_same("context's width", copy.context_width, unet.context_width);
  require_same("latent's number of channels", copy.in_channels, unet.out_channels);
  require_same("time embedding's width", copy.time_features, unet.time_features);
  require_same("size embedding's width", copy.size_features, unet.pooled_width + unet.size_features);
  require_same("list of residuals' widths", widths(copy), widths(unet));
  require_same("number of levels", copy.down.size(), unet.down.size());
  require_same("number of halvings from picture to latent", spec.hint_halvings, std::ssize(model.vae.up) - 1);
}

}  // namespace

ControlNetReading read_controlnet_in(const Sources& sources, const std::string& name) {
  ControlNetReading reading;
  Verdict& verdict = reading.verdict;
  check_is_controlnet(sources, verdict);
  if (!verdict.problem().empty()) return reading;

  const Part& part = sources.controlnet;
  reading.family = family_of(part);
  PartReader reader(name, part, *reading.tensors, verdict);
  if (pools_globally(sources, reading.family)) {
    refuse_variant(sources, "a ControlNet with global pooling, such as \"shuffle\"", verdict);
  }
  if (const int64_t channels = reader.width({{"controlnet_cond_embedding.conv_in.weight", 1}});
      channels != 0 && channels != 3) {
    refuse_variant(sources, fmt::format("a ControlNet whose hint has {} channels in place of RGB", channels), verdict);
  }
  if (reader.has("time_embedding.cond_proj"))
    refuse_variant(sources, "a ControlNet that takes the guidance scale", verdict);
  part.config.require({{"_class_name", "ControlNetModel"}, {"controlnet_conditioning_channel_order", "rgb"}}, verdict);
  check_block_settings(part.config, verdict);

  reading.spec = read_controlnet(reader);
  decide_unet(reading.spec->copy, reading.family, sources, part, verdict);
  return reading;
}

ControlNet open_controlnet(const Files& files, const std::string& path, const ModelSpec& model,
                           const std::string& name) {
  if (files.kind(path) == Files::Kind::Missing) {
    fail(Fault::Input, "--controlnet: {} does not exist. Give a ControlNet's file or folder.", path);
  }
  ControlNetReading reading = read_controlnet_in(find_sources(files, path), name);
  if (!reading.verdict.problem().empty()) fail_with_message(Fault::Input, reading.verdict.problem());
  check_suits(*reading.spec, reading.family, path, model);

  // Its shapes gave only the sum of these.
  UNetSpec& copy = reading.spec->copy;
  copy.pooled_width = model.unet.pooled_width;
  copy.size_features = model.unet.size_features;
  return {std::move(*reading.spec), std::move(reading.tensors)};
}

}  // namespace sfumato::checkpoint
