#pragma once

#include <array>

#include "package/manifest.h"

// The manifest's keys and words, which serve both to write it and to read it. Users keep packages, so none of these
// ever changes. A key may be added if its member's default is right for the packages that lack it.
namespace sfumato::package::schema {

using checkpoint::NoiseSchedule;

template <typename Enum>
struct Word {
  Enum value;
  const char* text;
};

constexpr auto words(target::Architecture) {
  using enum target::Architecture;
  return std::to_array<Word<target::Architecture>>({{X86_64, "x86-64"},
                                                    {AArch64, "aarch64"},
                                                    {Cuda, "cuda"},
                                                    {Vulkan, "vulkan"},
                                                    {Metal, "metal"},
                                                    {WebGpu, "webgpu"}});
}
constexpr auto words(DType) {
  return std::to_array<Word<DType>>(
      {{DType::F32, "f32"}, {DType::F16, "f16"}, {DType::BF16, "bf16"}, {DType::Q8, "q8"}, {DType::Q4, "q4"}});
}
constexpr auto words(Precision) {
  return std::to_array<Word<Precision>>({{Precision::Single, "f32"},
                                         {Precision::Half, "f16"},
                                         {Precision::BrainFloat, "bf16"},
                                         {Precision::Integer, "int8"}});
}
constexpr auto words(checkpoint::Evidence) {
  using enum checkpoint::Evidence;
  return std::to_array<Word<checkpoint::Evidence>>({{Flag, "flag"},
                                                    {Config, "config"},
                                                    {Sidecar, "sidecar"},
                                                    {Marker, "marker"},
                                                    {Metadata, "metadata"},
                                                    {FileName, "file-name"},
                                                    {Probe, "probe"},
                                                    {ProbePending, "probe-pending"},
                                                    {Convention, "convention"}});
}
constexpr auto words(checkpoint::Prediction) {
  using enum checkpoint::Prediction;
  return std::to_array<Word<checkpoint::Prediction>>({{Epsilon, "eps"}, {Velocity, "v"}});
}
constexpr auto words(checkpoint::Activation) {
  using enum checkpoint::Activation;
  return std::to_array<Word<checkpoint::Activation>>({{Gelu, "gelu"}, {QuickGelu, "quick-gelu"}});
}
constexpr auto words(checkpoint::Preset) {
  using enum checkpoint::Preset;
  return std::to_array<Word<checkpoint::Preset>>(
      {{None, "none"}, {Turbo, "turbo"}, {Lightning, "lightning"}, {Lcm, "lcm"}});
}
constexpr auto words(NoiseSchedule::Curve) {
  using enum NoiseSchedule::Curve;
  return std::to_array<Word<NoiseSchedule::Curve>>({{ScaledLinear, "scaled-linear"}, {Linear, "linear"}});
}

void fields(MatrixAtom& atom, const auto& field) {
  field("rows", atom.rows);
  field("columns", atom.columns);
  field("depth", atom.depth);
  field("factors", atom.factors);
  field("threads", atom.threads);
  field("known_layout", atom.known_layout);
}

void fields(target::Target& target, const auto& field) {
  field("name", target.name);
  field("architecture", target.architecture);
  field("instruction_set", target.instruction_set);
  field("level", target.level);
  field("vector_extension", target.vector_extension);
  field("lanes", target.lanes);
  field("registers", target.registers);
  field("converts_halves", target.converts_halves);
  field("core_cache_bytes", target.core_cache_bytes);
  field("workers", target.workers);
  field("max_threads", target.max_threads);
  field("shared_bytes", target.shared_bytes);
  field("subgroup_size", target.subgroup_size);
  field("stores_halves", target.stores_halves);
  field("copies_asynchronously", target.copies_asynchronously);
  field("atoms", target.atoms);
  field("fuses_into_loads", target.fuses_into_loads);
  field("max_bindings", target.max_bindings);
  field("max_buffer_bytes", target.max_buffer_bytes);
  field("buffer_alignment", target.buffer_alignment);
}

void fields(checkpoint::Reason& reason, const auto& field) {
  field("evidence", reason.evidence);
  field("source", reason.source);
}

template <typename Value>
void fields(checkpoint::Fact<Value>& fact, const auto& field) {
  field("value", fact.value);
  field("reason", fact.reason);
}

void fields(checkpoint::TextEncoderSpec& encoder, const auto& field) {
  field("name", encoder.name);
  field("width", encoder.width);
  field("tokens", encoder.tokens);
  field("layers", encoder.layers);
  field("heads", encoder.heads);
  field("activation", encoder.activation);
  field("pad_token", encoder.pad_token);
  field("norm_epsilon", encoder.norm_epsilon);
  field("context_layers", encoder.context_layers);
  field("usual_clip_skip", encoder.usual_clip_skip);
  field("normalizes_context", encoder.normalizes_context);
  field("pooled_width", encoder.pooled_width);
}

void fields(checkpoint::UNetLayer& layer, const auto& field) {
  field("width", layer.width);
  field("depth", layer.depth);
  field("heads", layer.heads);
}

void fields(checkpoint::UNetSpec& unet, const auto& field) {
  field("in_channels", unet.in_channels);
  field("out_channels", unet.out_channels);
  field("context_width", unet.context_width);
  field("time_features", unet.time_features);
  field("pooled_width", unet.pooled_width);
  field("size_features", unet.size_features);
  field("down", unet.down);
  field("middle", unet.middle);
  field("up", unet.up);
  field("heads_reason", unet.heads_reason);
  field("norm_groups", unet.norm_groups);
  field("norm_epsilon", unet.norm_epsilon);
  field("guidance_features", unet.guidance_features);
  field("takes_aesthetic_score", unet.takes_aesthetic_score);
}

void fields(checkpoint::VaeSpec& vae, const auto& field) {
  field("latent_channels", vae.latent_channels);
  field("up", vae.up);
  field("norm_groups", vae.norm_groups);
  field("latent_scale", vae.latent_scale);
  field("down", vae.down);
  field("is_tiny", vae.is_tiny);
}

void fields(checkpoint::SafetyCheckerSpec& checker, const auto& field) {
  field("layers", checker.layers);
  field("heads", checker.heads);
  field("activation", checker.activation);
  field("norm_epsilon", checker.norm_epsilon);
  field("scaled_side", checker.scaled_side);
  field("side", checker.side);
  field("patch", checker.patch);
  field("means", checker.means);
  field("deviations", checker.deviations);
}

void fields(NoiseSchedule& noise, const auto& field) {
  field("curve", noise.curve);
  field("beta_start", noise.beta_start);
  field("beta_end", noise.beta_end);
  field("timesteps", noise.timesteps);
  field("zero_terminal_snr", noise.zero_terminal_snr);
}

void fields(checkpoint::SchedulerSpec& scheduler, const auto& field) {
  field("file", scheduler.file);
  field("class_name", scheduler.class_name);
  field("timestep_spacing", scheduler.timestep_spacing);
  field("states_spacing", scheduler.states_spacing);
  field("steps_offset", scheduler.steps_offset);
  field("set_alpha_to_one", scheduler.set_alpha_to_one);
  field("karras_sigmas", scheduler.karras_sigmas);
  field("exponential_sigmas", scheduler.exponential_sigmas);
  field("unsupported", scheduler.unsupported);
  field("stochastic", scheduler.stochastic);
  field("distilled_steps", scheduler.distilled_steps);
}

void fields(checkpoint::ModelSpec& model, const auto& field) {
  field("family", model.family);
  field("text_encoders", model.text_encoders);
  field("unet", model.unet);
  field("vae", model.vae);
  field("prediction", model.prediction);
  field("native_size", model.native_size);
  field("noise", model.noise);
  field("preset", model.preset);
  field("preset_steps", model.preset_steps);
  field("zero_negative", model.zero_negative);
  field("scheduler", model.scheduler);
  field("safety_checker", model.safety_checker);
  field("lacks_safety_checker", model.lacks_safety_checker);
}

void fields(StoredFile& file, const auto& field) {
  field("name", file.name);
  field("bytes", file.bytes);
  field("checksum", file.checksum);
  field("shard_bytes", file.shard_bytes);
}

void fields(Manifest& manifest, const auto& field) {
  field("version", manifest.version);
  field("made_by", manifest.made_by);
  field("model_name", manifest.model_name);
  field("target", manifest.target);
  field("precision", manifest.precision);
  field("weights", manifest.weights);
  field("model", manifest.model);
  field("binary_version", manifest.binary_version);
  field("kernel_file", manifest.kernel_file);
  field("weight_files", manifest.weight_files);
  field("other_files", manifest.other_files);
  field("tuning_records", manifest.tuning_records);
}

}  // namespace sfumato::package::schema
