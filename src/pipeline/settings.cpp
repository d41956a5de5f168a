#include "pipeline/settings.h"

#include <algorithm>

#include "base/error.h"
#include "pipeline/names.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::ModelSpec;
using checkpoint::SchedulerSpec;

constexpr int64_t kDefaultSteps = 20;
constexpr double kDefaultGuidance = 7;
constexpr int64_t kTurboSteps = 4;
/// Up to this many steps, only a trailing schedule spends them well.
constexpr int64_t kFewSteps = 8;

class Resolver {
 public:
  Resolver(const Request& request, const ModelSpec& spec, std::vector<Message>& messages)
      : request_(request), spec_(spec), folder_(spec.scheduler), messages_(messages) {}

  Settings settings() {
    const Settings result{
        .width = request_.width.value_or(spec_.native_size.value),
        .height = request_.height.value_or(spec_.native_size.value),
        .guidance = request_.guidance.value_or(turbo() ? 1 : kDefaultGuidance),
        .clip_skip = clip_skip(),
        .batch_size = std::min(request_.batch_size, request_.count),
        .sampling = sampling(),
    };
    explain(result);
    return result;
  }

 private:
  bool turbo() const { return spec_.preset.value == checkpoint::Preset::Turbo; }
  void note(std::string text) { messages_.push_back({Message::Kind::Note, std::move(text)}); }
  void warn(std::string text) { messages_.push_back({Message::Kind::Warning, std::move(text)}); }

  int64_t clip_skip() const {
    const int64_t skip = request_.clip_skip.value_or(1);
    int64_t most = spec_.text_encoders.front().max_clip_skip();
    for (const auto& encoder : spec_.text_encoders) most = std::min(most, encoder.max_clip_skip());
    if (skip < 1 || skip > most) {
      fail(Fault::Input, "--clip-skip {} is out of range for this model. Give a value from 1 to {}.", skip, most);
    }
    return skip;
  }

  Sampling sampling() {
    Sampling result{.sampler = sampler(),
                    .steps = request_.steps.value_or(turbo() ? kTurboSteps : kDefaultSteps),
                    .prediction = spec_.prediction.value,
                    .noise = spec_.noise.value};
    if (folder_) {
      result.span = folder_spacing(result.sampler);
      result.steps_offset = folder_->steps_offset;
      result.set_alpha_to_one = folder_->set_alpha_to_one;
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
    const Sampler ours = turbo() ? Sampler::EulerAncestral : Sampler::DpmPlusPlus2M;
    // A Turbo model's own scheduler is trailing. Any other came with the model that it was distilled from.
    if (!folder_ || (turbo() && folder_->timestep_spacing != "trailing")) return ours;

    const std::optional<SamplerChoice> theirs = find_sampler(folder_->class_name);
    if (theirs && folder_->unsupported.empty()) return theirs->sampler;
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
    if (turbo()) return Schedule::Trailing;
    if (folder_) {
      if (folder_->karras_sigmas && !has_fixed_stride(chosen)) return Schedule::Karras;
      if (folder_->exponential_sigmas && !has_fixed_stride(chosen)) return Schedule::Exponential;
      return folder_spacing(chosen);
    }
    if (steps <= kFewSteps) return Schedule::Trailing;
    return has_fixed_stride(chosen) ? Schedule::Leading : Schedule::Karras;
  }

  void explain(const Settings& settings) {
    const Sampling& chosen = settings.sampling;
    if (turbo()) note(fmt::format("Using the turbo preset, from {}.", spec_.preset.reason.source));

    const checkpoint::Reason& reason = spec_.prediction.reason;
    // Where only one answer is usual, and the model gives it, there is nothing to say.
    if (reason.evidence != checkpoint::Evidence::Convention || chosen.prediction != checkpoint::Prediction::Epsilon) {
      note(fmt::format("The model predicts {}, from {}.", name_of(chosen.prediction), reason.source));
    }
    if (!settings.guided() && !request_.negative_prompt.value_or("").empty()) {
      warn(fmt::format("--negative-prompt has no effect at --cfg-scale {}. Raise that above 1.", settings.guidance));
    }
    if (settings.guidance > 0 && settings.guidance < 1) {
      warn(fmt::format("--cfg-scale {} has the same effect as 1: no guidance.", settings.guidance));
    }
    if (request_.batch_size > request_.count) {
      warn(fmt::format("--batch-size {} has no effect beyond --count {}, the total. Raise --count for more images.",
                       request_.batch_size, request_.count));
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

  const Request& request_;
  const ModelSpec& spec_;
  const std::optional<SchedulerSpec>& folder_;
  std::vector<Message>& messages_;
};

}  // namespace

Settings resolve(const Request& request, const ModelSpec& spec, std::vector<Message>& messages) {
  check_limits(request);
  return Resolver(request, spec, messages).settings();
}

}  // namespace sfumato::pipeline
