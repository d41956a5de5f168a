#include "pipeline/settings.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "pipeline/names.h"
#include "pipeline/sizes.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::ModelSpec;
using checkpoint::Preset;
using checkpoint::SchedulerSpec;

constexpr int64_t kDefaultSteps = 20;
constexpr double kDefaultGuidance = 7;
constexpr double kDefaultStrength = 0.75;
constexpr double kDefaultSwitch = 0.8;
constexpr int64_t kPresetSteps = 4;
/// For a model that is told the scale: the middle of the range that it was distilled over.
constexpr double kEmbeddedGuidance = 8.5;
/// Up to this many steps, only a trailing schedule spends them well.
constexpr int64_t kFewSteps = 8;

Sampler usual_sampler(Preset preset) {
  switch (preset) {
    case Preset::Turbo: return Sampler::EulerAncestral;
    case Preset::Lightning: return Sampler::Euler;
    case Preset::Lcm: return Sampler::Lcm;
    case Preset::None: break;
  }
  return Sampler::DpmPlusPlus2M;
}

/// The steps that a strength runs. Fails if there are none.
Sampling end_of(const Sampling& whole, std::string_view flag, double strength) {
  const Sampling end = at_strength(whole, strength);
  if (end.steps_run() > 0) return end;
  fail(Fault::Input, "{0} {1} of {2} steps rounds to no step at all, so nothing would be drawn. Raise {0} to {3}{4}.",
       flag, strength, whole.steps, std::ceil(1000.0 / whole.steps) / 1000, strength > 0 ? ", or raise --steps" : "");
}

/// As in AUTOMATIC1111, the schedule is made so long that the strength leaves the steps that were asked for.
Sampling second_sampling(Sampling sampling, const Hires& hires) {
  const auto most = static_cast<double>(sampling.noise.timesteps);
  const double wanted = std::min<double>(hires.steps.value_or(sampling.steps), std::ceil(most * hires.strength));
  sampling.steps = static_cast<int64_t>(std::min(wanted / hires.strength, most));
  sampling.skipped_before = sampling.steps - static_cast<int64_t>(wanted);
  return sampling;
}

class Resolver {
 public:
  Resolver(const Request& request, const ModelSpec& spec, std::vector<Message>& messages)
      : request_(request), spec_(spec), folder_(spec.scheduler), messages_(messages) {}

  Settings settings() {
    const bool embeds_guidance = spec_.unet.guidance_features > 0;
    Settings result{
        .guidance =
            request_.guidance.value_or(embeds_guidance ? kEmbeddedGuidance : (has_preset() ? 1 : kDefaultGuidance)),
        .clip_skip = clip_skip(),
        .batch_size = std::min(request_.batch_size, request_.count),
        .sampling = sampling(),
        .guidance_rescale = request_.guidance_rescale.value_or(0),
        .embeds_guidance = embeds_guidance,
    };
    if (request_.hires) result.hires = {.sampling = second_sampling(result.sampling, *request_.hires)};
    if (request_.refiner) result.refiner = refiner(result.sampling);
    if (request_.init_image) {
      result.strength = request_.strength.value_or(kDefaultStrength);
      result.sampling = end_of(result.sampling, "--strength", *result.strength);
    }
    choose_sizes(request_, spec_, result, messages_);
    explain(result);
    warn_of_idle_settings(result);
    return result;
  }

 private:
  bool has_preset() const { return spec_.preset.value != Preset::None; }
  void note(std::string text) { messages_.push_back({Message::Kind::Note, std::move(text)}); }
  void warn(std::string text) { messages_.push_back({Message::Kind::Warning, std::move(text)}); }

  int64_t clip_skip() const {
    const int64_t skip = request_.clip_skip.value_or(1);
    const int64_t most = most_clip_skip(spec_);
    if (skip < 1 || skip > most) {
      fail(Fault::Input, "--clip-skip {} is out of range for this model. Give a value from 1 to {}.", skip, most);
    }
    return skip;
  }

  Sampling sampling() {
    Sampling result{
        .sampler = sampler(),
        .steps = request_.steps.value_or(has_preset() ? spec_.preset_steps.value_or(kPresetSteps) : kDefaultSteps),
        .prediction = spec_.prediction.value,
        .noise = spec_.noise.value,
        .eta = request_.eta};
    if (request_.eta && !usual_eta(result.sampler)) {
      warn(fmt::format("--eta has no effect on the {} sampler.", name_of(result.sampler)));
    }
    if (folder_) {
      result.span = folder_spacing(result.sampler);
      result.steps_offset = folder_->steps_offset;
      result.set_alpha_to_one = folder_->set_alpha_to_one;
      result.distilled_steps = folder_->distilled_steps;
    }
    result.schedule = request_.schedule.value_or(default_schedule(result.sampler, result.steps));
    if (has_fixed_stride(result.sampler) && !is_evenly_timed(result.schedule)) {
      fail(Fault::Input,
           "--schedule {} does not work with the {} sampler, which needs evenly spaced timesteps. Use --schedule "
           "leading, trailing or linspace, or --sampler euler or dpm++2m.",
           name_of(result.schedule), name_of(result.sampler));
    }
    if (result.steps > result.noise.timesteps) {
      fail(Fault::Input, "--steps {} is more than the {} timesteps that this model was trained on. Use fewer.",
           result.steps, result.noise.timesteps);
    }
    return result;
  }

  Sampler sampler() {
    if (request_.sampler) return *request_.sampler;
    const Sampler ours = usual_sampler(spec_.preset.value);
    if (!folder_) return ours;

    const std::optional<SamplerChoice> theirs = find_sampler(folder_->class_name);
    // A distilled model's folder may have kept the scheduler of the model that it was distilled from.
    const bool is_its_own = spec_.preset.value == Preset::Lcm ? theirs && is_for_distilled_models(theirs->sampler)
                                                              : folder_->timestep_spacing == "trailing";
    if (has_preset() && !is_its_own) return ours;
    if (theirs && folder_->unsupported.empty())
      return folder_->stochastic ? Sampler::DpmPlusPlus2MSde : theirs->sampler;
    const std::string wanted = folder_->class_name.empty() ? "an unnamed scheduler" : folder_->class_name;
    warn(fmt::format("{} asks for {}{}, which Sfumato does not have. Using {}; choose another with --sampler.",
                     folder_->file, wanted, theirs ? " where " + folder_->unsupported : "", name_of(ours)));
    return ours;
  }

  /// As in diffusers, a spacing that the config leaves out is the default of whichever sampler runs.
  Schedule folder_spacing(Sampler chosen) const {
    for (const Schedule spacing : {Schedule::Leading, Schedule::Trailing, Schedule::Linspace}) {
      if (folder_->states_spacing && folder_->timestep_spacing == name_of(spacing)) return spacing;
    }
    return has_fixed_stride(chosen) ? Schedule::Leading : Schedule::Linspace;
  }

  Schedule default_schedule(Sampler chosen, int64_t steps) const {
    if (is_for_distilled_models(chosen)) return Schedule::Lcm;
    if (has_preset()) return Schedule::Trailing;
    if (folder_) {
      if (folder_->karras_sigmas && !has_fixed_stride(chosen)) return Schedule::Karras;
      if (folder_->exponential_sigmas && !has_fixed_stride(chosen)) return Schedule::Exponential;
      return folder_spacing(chosen);
    }
    // From pure noise, Karras's levels would spend half of the steps where nothing can be seen yet.
    if (steps <= kFewSteps || spec_.noise.value.zero_terminal_snr) return Schedule::Trailing;
    return has_fixed_stride(chosen) ? Schedule::Leading : Schedule::Karras;
  }

  Refiner refiner(const Sampling& whole) const {
    Refiner result = *request_.refiner;
    if (result.strength) {
      end_of(whole, "--refiner-strength", *result.strength);
    } else {
      result.switch_at = result.switch_at.value_or(kDefaultSwitch);
    }
    return result;
  }

  void explain(const Settings& settings) {
    const Sampling& chosen = settings.sampling;
    if (has_preset())
      note(fmt::format("Using the {} preset, from {}.", name_of(spec_.preset.value), spec_.preset.reason.source));

    const checkpoint::Reason& reason = spec_.prediction.reason;
    // Where only one answer is usual, and the model gives it, there is nothing to say.
    if (reason.evidence != checkpoint::Evidence::Convention || chosen.prediction != checkpoint::Prediction::Epsilon) {
      note(fmt::format("The model predicts {}, from {}.", name_of(chosen.prediction), reason.source));
    }
    if (spec_.unet.takes_aesthetic_score && !request_.init_image) {
      warn(
          "this is a refiner, which was trained only to finish pictures. Give it one with --init-image and "
          "--strength 0.3, or name it with --refiner beside another --model.");
    }
    const NoiseLevels levels(chosen.noise);
    const double start = schedule_levels(chosen, levels).front().timestep;
    if (start < levels.last_timestep() / 4.0) {
      warn(
          fmt::format("with --steps {}, the {} schedule starts at timestep {:.0f} and will leave noise. Use "
                      "--schedule trailing.",
                      chosen.steps, name_of(chosen.schedule), start));
    }
  }

  void warn_of_idle_settings(const Settings& settings) {
    const auto needs_guidance = [&](std::string_view flag, bool is_given) {
      if (!is_given || settings.guided()) return;
      warn(settings.embeds_guidance
               ? fmt::format("{} has no effect on this model, which has its guidance built in.", flag)
               : fmt::format("{} has no effect at --cfg-scale {}. Raise that above 1.", flag, settings.guidance));
    };
    needs_guidance("--negative-prompt", !request_.negative_prompt.value_or("").empty());
    needs_guidance("--guidance-rescale", settings.guidance_rescale > 0);
    if (settings.guidance > 0 && settings.guidance < 1 && !settings.embeds_guidance) {
      warn(fmt::format("--cfg-scale {} has the same effect as 1: no guidance.", settings.guidance));
    }
    if (request_.batch_size > request_.count) {
      warn(fmt::format("--batch-size {} has no effect beyond --count {}, the total. Raise --count for more images.",
                       request_.batch_size, request_.count));
    }
    if (request_.strength && !request_.init_image) warn("--strength has no effect without --init-image.");
    if (!request_.preview_vae.empty() && request_.preview_interval == 0) {
      warn("--preview-vae has no effect, since no previews are asked for.");
    }
  }

  const Request& request_;
  const ModelSpec& spec_;
  const std::optional<SchedulerSpec>& folder_;
  std::vector<Message>& messages_;
};

}  // namespace

int64_t most_clip_skip(const ModelSpec& spec) {
  return std::ranges::min(spec.text_encoders, {}, &checkpoint::TextEncoderSpec::max_clip_skip).max_clip_skip();
}

Settings resolve(const Request& request, const ModelSpec& spec, std::vector<Message>& messages) {
  check_limits(request);
  return Resolver(request, spec, messages).settings();
}

}  // namespace sfumato::pipeline
