#include <algorithm>
#include <cmath>

#include "checkpoint/embedded.h"
#include "checkpoint/facts.h"
#include "checkpoint/model_name.h"
#include "formats/json.h"

namespace sfumato::checkpoint {
namespace {

std::string metadata(const Sources& sources, std::string_view key) {
  const auto found = sources.main->metadata.find(key);
  return found == sources.main->metadata.end() ? "" : found->second;
}

Reason metadata_reason(std::string_view key) { return {Evidence::Metadata, fmt::format("the metadata {}", key)}; }

Reason marker_reason(std::string_view tensor) {
  return {Evidence::Marker, fmt::format("the marker tensor {}", tensor)};
}

/// SD-Turbo is the one SD 2 model that was saved by SDXL's code.
std::optional<Reason> sd_turbo_marker(Family family, const Sources& sources) {
  const Part& encoder = sources.text_encoders[0];
  if (family != Family::Sd2 || !encoder.found() || encoder.archive != sources.main) return {};
  if (!encoder.naming->prefix().starts_with("conditioner.")) return {};
  return Reason{Evidence::Marker, "SD-Turbo's names for the text encoder"};
}

std::optional<Prediction> prediction_named(std::string_view name) {
  if (name == "eps" || name == "epsilon" || name.ends_with(".EpsScaling")) return Prediction::Epsilon;
  if (name == "v" || name == "v_prediction" || name.ends_with(".VScaling")) return Prediction::Velocity;
  return std::nullopt;
}

/// In a config, saying nothing means eps.
Fact<Prediction> stated_prediction(const Config& config, std::string_view key, Verdict& verdict) {
  const std::optional<Prediction> prediction = prediction_named(config.text(key).value_or("eps"));
  if (!prediction) config.refuse(key, verdict);
  return {prediction.value_or(Prediction::Epsilon), config.reason()};
}

/// What the UNet's own file says, or its sidecar.
std::optional<Fact<Prediction>> declared_prediction(const Sources& sources, Verdict& verdict) {
  constexpr std::string_view kScaling = "model.params.denoiser_config.params.scaling_config.target";
  if (sources.sidecar.has("model.params")) {
    return stated_prediction(sources.sidecar,
                             sources.sidecar.has(kScaling) ? kScaling : "model.params.parameterization", verdict);
  }
  if (sources.main->tensors.contains(kVelocityMarker)) return {{Prediction::Velocity, marker_reason(kVelocityMarker)}};
  for (const char* key : {"modelspec.prediction_type", "modelspec.predict_key"}) {
    if (const auto prediction = prediction_named(metadata(sources, key))) return {{*prediction, metadata_reason(key)}};
  }
  constexpr std::string_view kTrained = "ss_v_parameterization";
  if (metadata(sources, kTrained) == "True") return {{Prediction::Velocity, metadata_reason(kTrained)}};
  return std::nullopt;
}

Fact<Prediction> decide_prediction(const ModelSpec& spec, Family family, const Sources& sources,
                                   const Overrides& overrides, Verdict& verdict) {
  if (overrides.prediction) return {*overrides.prediction, {Evidence::Flag, "--prediction"}};
  if (spec.preset.value == Preset::Lightning && mentions(base_name(sources.unet_path), "x0")) {
    verdict.refuse(
        "{} is, by its name, the Lightning model that predicts the image itself (x0), which is not supported yet. Use "
        "the one for 2, 4 or 8 steps.",
        sources.unet_path);
  }
  // A folder's scheduler is its own UNet's, so one that is given separately speaks first.
  if (!sources.scheduler.exists() || sources.unet_is_replaced()) {
    if (const auto declared = declared_prediction(sources, verdict)) return *declared;
  }
  if (sources.scheduler.exists()) return stated_prediction(sources.scheduler, "prediction_type", verdict);
  if (const auto marker = sd_turbo_marker(family, sources)) return {Prediction::Epsilon, *marker};
  if (family != Family::Sd2 || spec.unet.inpaints()) return {Prediction::Epsilon};
  return {Prediction::Epsilon, {Evidence::ProbePending, "a guess, until the UNet is probed before drawing"}};
}

/// Nothing if no source speaks of it.
std::optional<Fact<bool>> decide_zero_snr(Prediction prediction, const Sources& sources, const Overrides& overrides) {
  if (overrides.zero_terminal_snr) return {{*overrides.zero_terminal_snr, {Evidence::Flag, "--zero-terminal-snr"}}};
  for (const auto& [config, key] : {std::pair{&sources.scheduler, "rescale_betas_zero_snr"},
                                    {&sources.sidecar, "model.params.rescale_betas_zero_snr"}}) {
    if (config->flag(key).value_or(false)) return {{true, config->reason()}};
  }
  if (sources.main->tensors.contains(kZeroSnrMarker)) return {{true, marker_reason(kZeroSnrMarker)}};
  // Trainers also switch it on for models that predict noise, which are nonetheless sampled without it.
  constexpr std::string_view kTrained = "ss_zero_terminal_snr";
  if (prediction == Prediction::Velocity && metadata(sources, kTrained) == "True")
    return {{true, metadata_reason(kTrained)}};
  return std::nullopt;
}

Fact<NoiseSchedule> decide_noise(const Sources& sources, Verdict& verdict) {
  constexpr int64_t kLeastTimesteps = 2;
  if (const Config& config = sources.scheduler; config.exists()) {
    const std::string name = config.text("_class_name").value_or("");
    if (name.starts_with("EDM") || name.starts_with("FlowMatch")) config.refuse("_class_name", verdict);
    config.require({{"trained_betas", ""}}, verdict);
    const std::string curve = config.text("beta_schedule").value_or("linear");
    if (curve != "linear" && curve != "scaled_linear") config.refuse("beta_schedule", verdict);
    return {{curve == "linear" ? NoiseSchedule::Curve::Linear : NoiseSchedule::Curve::ScaledLinear,
             config.real("beta_start", 1).value_or(0.0001), config.real("beta_end", 1).value_or(0.02),
             config.integer("num_train_timesteps", kLeastTimesteps).value_or(1000)},
            config.reason()};
  }
  const Config& sidecar = sources.sidecar;
  sidecar.require({{"model.params.beta_schedule", "linear"}}, verdict);  // The original code's name for ScaledLinear.
  NoiseSchedule noise;
  if (!sidecar.has("model.params.linear_start")) return {noise};
  noise.beta_start = sidecar.real("model.params.linear_start", 1).value_or(noise.beta_start);
  noise.beta_end = sidecar.real("model.params.linear_end", 1).value_or(noise.beta_end);
  noise.timesteps = sidecar.integer("model.params.timesteps", kLeastTimesteps).value_or(noise.timesteps);
  return {noise, sidecar.reason()};
}

/// The first setting of the config's own class that Sfumato's sampler does not honour. A config keeps the settings of
/// the classes that it was converted from, and each class reads only its own.
std::optional<std::string> unmet_setting(const Config& config, const SchedulerSpec& spec, Family family) {
  const std::string& name = spec.class_name;
  if (name == "DDIMScheduler") {
    if (is_xl(family) && config.flag("clip_sample").value_or(true)) return "clip_sample is true";
    return config.unmet({{"thresholding", "false"}});
  }
  if (name == "PNDMScheduler" && !config.flag("skip_prk_steps").value_or(false)) return "skip_prk_steps is false";
  if (name == "EulerDiscreteScheduler") {
    return config.unmet({{"interpolation_type", "linear"},
                         {"timestep_type", "discrete"},
                         {"final_sigmas_type", "zero"},
                         {"sigma_min", ""},
                         {"sigma_max", ""}});
  }
  if (name == "HeunDiscreteScheduler") return config.unmet({{"clip_sample", "false"}});
  if (name == "LCMScheduler") {
    return config.unmet({{"clip_sample", "false"}, {"thresholding", "false"}, {"timestep_scaling", "10"}});
  }
  std::optional<std::string> unmet;
  if (name == "DPMSolverMultistepScheduler") {
    unmet = config.unmet({{"algorithm_type", spec.stochastic ? "sde-dpmsolver++" : "dpmsolver++"},
                          {"solver_type", "midpoint"},
                          {"lambda_min_clipped", "-Infinity"},
                          {"use_lu_lambdas", "false"}});
  } else if (name == "UniPCMultistepScheduler") {
    // It reads the solver types of other classes as bh2.
    if (config.text("solver_type") == "bh1") return config.unmet({{"solver_type", "bh2"}});
    unmet = config.unmet({{"predict_x0", "true"}, {"lower_order_final", "true"}, {"disable_corrector", ""}});
  } else {
    return std::nullopt;
  }
  if (unmet) return unmet;
  return config.unmet(
      {{"solver_order", "2"}, {"thresholding", "false"}, {"final_sigmas_type", "zero"}, {"use_flow_sigmas", "false"}});
}

SchedulerSpec read_scheduler(const Config& config, Family family) {
  SchedulerSpec spec{.file = config.file(), .class_name = config.text("_class_name").value_or("")};
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, spec.class_name) > 0;
  };
  const bool spaces_sigmas =
      is_any({"EulerDiscreteScheduler", "HeunDiscreteScheduler", "LMSDiscreteScheduler", "DPMSolverMultistepScheduler",
              "DPMSolverSDEScheduler", "UniPCMultistepScheduler"});

  spec.states_spacing = config.has("timestep_spacing");
  spec.timestep_spacing =
      config.text("timestep_spacing").value_or(is_any({"DDIMScheduler", "PNDMScheduler"}) ? "leading" : "linspace");
  spec.set_alpha_to_one = config.flag("set_alpha_to_one").value_or(is_any({"DDIMScheduler"}));
  spec.karras_sigmas = spaces_sigmas && config.flag("use_karras_sigmas").value_or(false);
  spec.exponential_sigmas = spaces_sigmas && config.flag("use_exponential_sigmas").value_or(false);
  // diffusers' pipeline for SD 1 and 2 forces an offset of 1 and no clipping, to repair old configs. SDXL's does not.
  spec.steps_offset = is_xl(family) ? config.integer("steps_offset", 0, 1).value_or(0) : 1;
  spec.stochastic = is_any({"DPMSolverMultistepScheduler"}) && config.text("algorithm_type") == "sde-dpmsolver++";
  spec.distilled_steps = config.integer("original_inference_steps").value_or(spec.distilled_steps);

  std::optional<std::string> unmet = unmet_setting(config, spec, family);
  if (spaces_sigmas && !unmet) unmet = config.unmet({{"use_beta_sigmas", "false"}});
  if (spec.timestep_spacing != "leading" && spec.timestep_spacing != "trailing" &&
      spec.timestep_spacing != "linspace") {
    unmet = config.unmet({{"timestep_spacing", ""}});
  }
  spec.unsupported = unmet.value_or("");
  return spec;
}

std::optional<int64_t> configured_size(const ModelSpec& spec, const Config& unet) {
  std::optional<int64_t> cells = unet.integer(unet.has("sample_size.0") ? "sample_size.0" : "sample_size");
  if (!cells || spec.vae.up.empty()) return std::nullopt;
  // Configs from before diffusers 0.9 may say 32 by mistake, and diffusers corrects them.
  const std::string version = unet.text("_diffusers_version").value_or("");
  if (version.size() > 3 && version.starts_with("0.") && version[2] < '9' && version[3] == '.') {
    cells = std::max<int64_t>(*cells, 64);
  }
  return *cells * spec.vae.factor();
}

std::optional<Preset> preset_named(std::string_view text) {
  for (const Preset preset : {Preset::Turbo, Preset::Lightning, Preset::Lcm}) {
    if (mentions(text, name_of(preset))) return preset;
  }
  return std::nullopt;
}

/// What a folder's index and scheduler say of the UNet that came with them.
std::optional<Fact<Preset>> configured_preset(const ModelSpec& spec, Family family, const Sources& sources) {
  if (sources.unet_is_replaced()) return std::nullopt;
  if (const auto preset = preset_named(base_name(sources.index.text("_name_or_path").value_or("")))) {
    return {{*preset, sources.index.reason()}};
  }
  // No other SDXL model is meant for 512 pixels and trailing steps.
  if (family == Family::Sdxl && spec.scheduler && spec.scheduler->timestep_spacing == "trailing" &&
      configured_size(spec, sources.unet.config) == 512) {
    return {{Preset::Turbo, sources.scheduler.reason()}};
  }
  return std::nullopt;
}

Fact<Preset> decide_preset(const ModelSpec& spec, Family family, const Sources& sources, const Overrides& overrides) {
  if (overrides.preset) return {*overrides.preset, {Evidence::Flag, "--preset"}};
  for (const Preset preset : {Preset::None, Preset::Turbo, Preset::Lightning, Preset::Lcm}) {
    if (metadata(sources, kPresetKey) == name_of(preset)) return {preset, metadata_reason(kPresetKey)};
  }
  if (spec.unet.guidance_features > 0)
    return {Preset::Lcm, {Evidence::Marker, "the UNet's input for the guidance scale"}};
  if (const auto preset = configured_preset(spec, family, sources)) return *preset;
  if (const auto marker = sd_turbo_marker(family, sources)) return {Preset::Turbo, *marker};
  for (const char* key : {"modelspec.architecture", "modelspec.title"}) {
    if (const auto preset = preset_named(metadata(sources, key))) return {*preset, metadata_reason(key)};
  }
  for (const std::string_view name : names_in(sources.unet_path)) {
    if (const auto preset = preset_named(name)) return {*preset, {Evidence::FileName, "the model's name"}};
  }
  // Models of every preset may come with this scheduler, but no other model does.
  if (spec.scheduler && spec.scheduler->class_name == "LCMScheduler") return {Preset::Lcm, sources.scheduler.reason()};
  return {Preset::None};
}

/// The side of the square with the area of "1216x832", to a multiple of 8.
std::optional<int64_t> side_of_resolution(std::string_view resolution) {
  const size_t cross = resolution.find('x');
  const std::optional<double> width = formats::parse_number(resolution.substr(0, cross));
  const std::optional<double> height = formats::parse_number(resolution.substr(cross + 1));
  const double side = std::sqrt(width.value_or(0) * height.value_or(0));
  return side >= 8 && side <= 4096 ? std::optional<int64_t>(std::lround(side / 8) * 8) : std::nullopt;
}

Fact<int64_t> decide_native_size(const ModelSpec& spec, Family family, const Sources& sources) {
  Fact<int64_t> turbo{kTurboSize, spec.preset.reason};
  const bool is_turbo = spec.preset.value == Preset::Turbo;
  if (is_turbo && turbo.reason.evidence == Evidence::Flag) return turbo;
  if (const auto size = configured_size(spec, sources.unet.config)) return {*size, sources.unet.config.reason()};
  if (const auto size = side_of_resolution(metadata(sources, "modelspec.resolution"))) {
    return {*size, metadata_reason("modelspec.resolution")};
  }
  if (is_turbo) return turbo;
  if (family == Family::Sd2) return {sd2_native_size(spec.prediction.value), spec.prediction.reason};
  return {is_xl(family) ? 1024 : 512};
}

}  // namespace

void decide_sampling(ModelSpec& spec, Family family, const Sources& sources, const Overrides& overrides,
                     Verdict& verdict) {
  spec.noise = decide_noise(sources, verdict);
  const Config& scheduler = sources.scheduler;
  const bool is_stand_in = scheduler.has(kStandInKey) && scheduler.text(kStandInKey) == scheduler.text("_class_name");
  if (scheduler.exists() && !is_stand_in) spec.scheduler = read_scheduler(scheduler, family);
  spec.preset = decide_preset(spec, family, sources, overrides);
  if (spec.preset.value == Preset::Lightning || spec.preset.value == Preset::Lcm) {
    spec.preset_steps = steps_in(metadata(sources, kPresetStepsKey) + "step");
    if (!spec.preset_steps) spec.preset_steps = steps_in(base_name(sources.unet_path));
  }
  spec.prediction = decide_prediction(spec, family, sources, overrides, verdict);
  if (const auto zero_snr = decide_zero_snr(spec.prediction.value, sources, overrides)) {
    spec.noise.value.zero_terminal_snr = zero_snr->value;
    spec.noise.reason = zero_snr->reason;
  }
  spec.native_size = decide_native_size(spec, family, sources);

  spec.zero_negative = {family == Family::Sdxl};
  if (const auto zeros = sources.index.flag("force_zeros_for_empty_prompt"); zeros && is_xl(family)) {
    spec.zero_negative = {*zeros, sources.index.reason()};
  }
}

}  // namespace sfumato::checkpoint
