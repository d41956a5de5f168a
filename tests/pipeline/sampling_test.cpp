#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <iterator>
#include <numeric>
#include <sstream>

#include "pipeline/names.h"
#include "pipeline/noise.h"
#include "pipeline/sampler.h"
#include "pipeline/settings.h"
#include "support/fails.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::Prediction;
using test::Fails;
using testing::ElementsAre;
using testing::FloatNear;
using testing::IsEmpty;
using testing::Pointwise;

std::vector<std::string> reference_lines(const std::string& name) {
  std::ifstream file(std::string(SFUMATO_TEST_DIR) + "/oracle/" + name);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with('#')) lines.push_back(line);
  }
  return lines;
}

std::vector<float> rest_of(std::istream& words) { return {std::istream_iterator<float>(words), {}}; }

std::vector<float> draw(NoiseSource& source, size_t size) {
  std::vector<float> values(size);
  source.fill(values);
  return values;
}

TEST(Noise, CpuIsTorchs) {
  const std::vector<std::string> lines = reference_lines("noise.txt");
  ASSERT_EQ(lines.size(), 6);
  for (const std::string& line : lines) {
    std::istringstream words(line);
    uint64_t seed = 0;
    size_t size = 0;
    words >> seed >> size;
    const auto source = make_noise_source(Rng::Cpu, seed);
    std::vector<float> ends;
    for (int call = 0; call < 2; ++call) {
      const std::vector<float> values = draw(*source, size);
      ends.insert(ends.end(), values.begin(), values.begin() + 3);
      ends.insert(ends.end(), values.end() - 3, values.end());
    }
    EXPECT_THAT(ends, Pointwise(FloatNear(3e-6), rest_of(words))) << line;
  }
}

TEST(Noise, CudaIsAutomatic1111s) {
  EXPECT_THAT(draw(*make_noise_source(Rng::Cuda, 0), 3),
              Pointwise(FloatNear(2e-6), {-0.92466259, -0.42534415, -2.6438457}));

  // From the Philox engine in torch's C++ headers: a seed wider than 32 bits, and a second call.
  const auto source = make_noise_source(Rng::Cuda, 0x500000007);
  EXPECT_THAT(draw(*source, 3), Pointwise(FloatNear(2e-6), {-0.7224670, -1.0442613, -0.4407134}));
  EXPECT_THAT(draw(*source, 3), Pointwise(FloatNear(2e-6), {-0.3840551, -1.2347289, 2.1216507}));
}

TEST(Noise, AnImageIsDrawnChannelByChannel) {
  const std::vector<float> flat = draw(*make_noise_source(Rng::Cuda, 9), 6);
  std::vector<float> image(6);
  make_noise_source(Rng::Cuda, 9)->fill_image({1, 1, 3, 2}, image);
  EXPECT_THAT(image, ElementsAre(flat[0], flat[3], flat[1], flat[4], flat[2], flat[5]));
}

/// Follows plans on the host, for a row of latents.
class Follower {
 public:
  /// The finished latent that image to image starts from, as in samplers.py.
  static constexpr double kPicture = 0.8;
  using Denoiser = std::function<double(double input, double timestep)>;

  static double toy_model(double input, double timestep) { return 0.7 * input + 0.3 * std::sin(input + timestep / 10); }

  explicit Follower(size_t size = 16, Denoiser denoiser = toy_model)
      : denoiser_(std::move(denoiser)), first_noise_(draw(*source_, size)), elements_(size) {}

  /// Moves the share `weight` of the way to a blend of the picture and the first noise.
  void blend_in(const Blend& blend, double weight = 1) {
    for (size_t i = 0; i < elements_.size(); ++i) {
      const double blended = blend.signal * kPicture + blend.noise * first_noise_[i];
      elements_[i][kLatent] = std::lerp(elements_[i][kLatent], blended, weight);
    }
  }

  void take(const Step& step) {
    const std::vector<float> noise = draw(*source_, step.draws_noise ? elements_.size() : 0);
    for (size_t i = 0; auto& registers : elements_) {
      if (step.draws_noise) registers[kNoise] = noise[i++];
      registers[kPrediction] = denoiser_(registers[kLatent] * step.input_scale, step.timestep);
      for (const auto& [target, value] : step.updates) {
        registers[target] = std::inner_product(registers.begin(), registers.end(), value.weights.begin(), 0.0);
      }
    }
  }

  std::vector<double> latents() const {
    std::vector<double> values;
    values.reserve(elements_.size());
    for (const auto& registers : elements_) values.push_back(registers[kLatent]);
    return values;
  }

 private:
  Denoiser denoiser_;
  std::unique_ptr<NoiseSource> source_ = make_noise_source(Rng::Cpu, 7);
  std::vector<float> first_noise_;
  std::vector<std::array<double, kRegisterCount>> elements_;
};

/// A line of samplers.txt.
struct Reference {
  explicit Reference(const std::string& line) {
    std::istringstream words(line);
    std::string sampler, schedule, prediction, span, betas, oracle;
    double eta = 0;
    words >> sampler >> schedule >> prediction >> sampling.steps >> span >> sampling.steps_offset >>
        sampling.set_alpha_to_one >> betas >> sampling.noise.zero_terminal_snr >> sampling.distilled_steps >> eta >>
        strength >> fraction >> masked >> oracle;
    sampling.sampler = parse_sampler(sampler).sampler;
    sampling.schedule = *parse_schedule(schedule);
    sampling.span = *parse_schedule(span);
    if (prediction == "v") sampling.prediction = Prediction::Velocity;
    if (betas == "linear") sampling.noise.curve = checkpoint::NoiseSchedule::Curve::Linear;
    if (eta >= 0) sampling.eta = eta;
    expected = rest_of(words);
  }

  std::vector<double> follow() const {
    std::vector<Sampling> parts{strength >= 0 ? at_strength(sampling, strength) : sampling};
    if (fraction >= 0) parts = {hand_over(sampling, fraction).first, hand_over(sampling, fraction).second};
    Follower follower;
    for (const Sampling& part : parts) {
      const SamplingPlan plan = plan_sampling(part);
      if (!part.takes_over) follower.blend_in(strength >= 0 ? plan.start : Blend{0, plan.initial_scale});
      for (const Step& step : plan.steps) {
        follower.take(step);
        if (masked) follower.blend_in(step.after, 0.25);
      }
    }
    return follower.latents();
  }

  Sampling sampling;
  double strength = 0;
  double fraction = 0;
  bool masked = false;
  std::vector<float> expected;
};

TEST(Samplers, MatchDiffusersAndKDiffusion) {
  const std::vector<std::string> lines = reference_lines("samplers.txt");
  ASSERT_EQ(lines.size(), 432);
  for (const std::string& line : lines) {
    const Reference reference(line);
    const std::vector<double> actual = reference.follow();
    ASSERT_EQ(reference.expected.size(), 4);
    for (size_t i = 0; const double expected : reference.expected) {
      EXPECT_NEAR(actual[i++], expected, 1e-4 * (1 + std::abs(expected))) << line;
    }
  }
}

// diffusers takes an extra step at 61 trailing steps, and leaves its tables at 1000 leading ones.
TEST(Samplers, AreSoundAtAwkwardStepCounts) {
  for (const Sampler sampler : every_sampler()) {
    for (const Schedule schedule : {Schedule::Leading, Schedule::Trailing, Schedule::Linspace, Schedule::Karras,
                                    Schedule::Exponential, Schedule::Lcm}) {
      if (has_fixed_stride(sampler) && !is_evenly_timed(schedule)) continue;
      for (const int64_t steps : {1, 61, 501, 999, 1000}) {
        SCOPED_TRACE(fmt::format("{} {} {}", name_of(sampler), name_of(schedule), steps));
        const bool zero_snr = steps < 100 && sampler != Sampler::Heun;
        const SamplingPlan plan = plan_sampling(
            {.sampler = sampler, .schedule = schedule, .steps = steps, .noise = {.zero_terminal_snr = zero_snr}});
        const bool doubles = sampler == Sampler::Heun || sampler == Sampler::DpmPlusPlusSde;
        EXPECT_EQ(plan.steps.size(), doubles ? 2 * steps - 1 : steps + (sampler == Sampler::Pndm && steps > 1));
        EXPECT_LE(plan.steps.front().timestep, 999);
        EXPECT_GE(plan.steps.back().timestep, 0);
        Follower follower(1);
        follower.blend_in(plan.start);
        for (const Step& step : plan.steps) follower.take(step);
        EXPECT_TRUE(std::isfinite(follower.latents().front()));
      }
    }
  }
}

// A model that knows the picture leaves, after each pass, just the signal and noise that the plan says.
TEST(Samplers, SayWhatTheLatentHoldsThroughAHandOver) {
  constexpr size_t kSize = 2048;
  const NoiseLevels levels({});
  const auto knowing = [&](double input, double timestep) {
    const double sigma = levels.sigma(timestep);
    return (input * std::sqrt(sigma * sigma + 1) - Follower::kPicture) / sigma;
  };
  for (const Sampler sampler : every_sampler()) {
    const auto [base, refiner] = hand_over({.sampler = sampler, .schedule = Schedule::Trailing, .steps = 10}, 0.6);
    Follower follower(kSize, knowing);
    follower.blend_in(plan_sampling(base).start);
    std::vector<int64_t> indices;
    for (const SamplingPlan& plan : {plan_sampling(base), plan_sampling(refiner)}) {
      for (const Step& step : plan.steps) {
        follower.take(step);
        indices.push_back(step.index);
        double squares = 0;
        for (const double value : follower.latents())
          squares += std::pow(value - step.after.signal * Follower::kPicture, 2);
        // Some end at timestep 0, whose noise is 0.029.
        EXPECT_NEAR(std::sqrt(squares / kSize), step.after.noise, std::max(0.05 * step.after.noise, 0.031))
            << name_of(sampler) << " at step " << step.index;
      }
    }
    EXPECT_EQ(base.steps_run(), 6);
    indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
    EXPECT_THAT(indices, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9)) << name_of(sampler);
  }
}

TEST(Samplers, MayBeLeftWithNoSteps) {
  const Sampling whole{.schedule = Schedule::Trailing, .steps = 10};
  EXPECT_EQ(at_strength(whole, 0.09).steps_run(), 0);
  EXPECT_EQ(hand_over(whole, 1).second.steps_run(), 0);
  // The refiner is then the first to run, and starts from the picture.
  const auto [base, refiner] = hand_over(at_strength(whole, 0.2), 0.5);
  EXPECT_EQ(base.steps_run(), 0);
  EXPECT_EQ(refiner.steps_run(), 2);
  EXPECT_FALSE(refiner.takes_over);
}

TEST(Names, OtherToolsSpellingsAreUnderstood) {
  const std::pair<const char*, const char*> spellings[] = {
      {"EULER", "euler"},
      {"Euler a", "euler-a"},
      {"euler_ancestral", "euler-a"},
      {"k_euler_a", "euler-a"},
      {"EulerAncestralDiscreteScheduler", "euler-a"},
      {"DPM++ 2M", "dpm++2m"},
      {"dpmpp_2m", "dpm++2m"},
      {"DPM++ 2M Karras", "dpm++2m karras"},
      {"k_dpmpp_2m_ka", "dpm++2m karras"},
      {"PLMS", "pndm"},
      {"DDIMScheduler", "ddim"},
      {"HeunDiscreteScheduler", "heun"},
      {"LMS Karras", "lms karras"},
      {"DPM++ 2M SDE Exponential", "dpm++2m-sde exponential"},
      {"dpmpp_2m_sde_gpu", "dpm++2m-sde"},
      {"k_dpmpp_sde_ka", "dpm++sde karras"},
      {"DPMSolverSDEScheduler", "dpm++sde"},
      {"uni_pc", "unipc"},
      {"UniPCMultistepScheduler", "unipc"},
      {"LCMScheduler", "lcm"},
      {"TCD", "tcd"},
  };
  for (const auto& [spelling, meaning] : spellings) {
    const auto [sampler, schedule] = parse_sampler(spelling);
    EXPECT_EQ(std::string(name_of(sampler)) + (schedule ? " " + std::string(name_of(*schedule)) : ""), meaning);
  }
  EXPECT_EQ(parse_schedule("SGM Uniform"), Schedule::Trailing);
  EXPECT_EQ(parse_schedule("Uniform"), Schedule::Linspace);
  EXPECT_EQ(parse_schedule("ddim_uniform"), Schedule::Leading);
  EXPECT_EQ(parse_schedule("Automatic"), std::nullopt);
  EXPECT_EQ(parse_rng("NV"), Rng::Cuda);
}

TEST(Names, ANearMissIsNotGuessedAt) {
  for (const char* spelling : {"DPM++ 3M SDE", "DPM++ 2M SDE Heun", "dpm++2mv2", "euler_cfg_pp", "", "scheduler"}) {
    EXPECT_THAT([&] { parse_sampler(spelling); }, Fails(Fault::Input, "euler, euler-a, dpm++2m, ddim, pndm"));
  }
}

class Resolving : public testing::Test {
 protected:
  Resolving() {
    spec.text_encoders = {{.context_layers = 12}};
    spec.native_size.value = 512;
  }

  std::string chosen(const Request& request) {
    std::vector<Message> messages;
    const Settings settings = resolve(request, spec, messages);
    said.clear();
    for (const Message& message : messages) said.push_back(message.text);
    return fmt::format("{}x{} {} {} {} {}", settings.width, settings.height, settings.sampling.steps, settings.guidance,
                       name_of(settings.sampling.sampler), name_of(settings.sampling.schedule));
  }

  checkpoint::ModelSpec spec;
  std::vector<std::string> said;
};

TEST_F(Resolving, ASingleFileGetsOurDefaults) {
  EXPECT_EQ(chosen({}), "512x512 20 7 dpm++2m karras");
  EXPECT_THAT(said, IsEmpty());
  EXPECT_EQ(chosen({.width = 990, .steps = 8}), "990x512 8 7 dpm++2m trailing");
  EXPECT_EQ(chosen({.steps = 9}), "512x512 9 7 dpm++2m karras");
  EXPECT_EQ(chosen({.sampler = Sampler::Ddim}), "512x512 20 7 ddim leading");
  EXPECT_EQ(chosen({.steps = 4, .sampler = Sampler::Tcd}), "512x512 4 7 tcd lcm");
  spec.noise.value.zero_terminal_snr = true;
  EXPECT_EQ(chosen({}), "512x512 20 7 dpm++2m trailing");
}

TEST_F(Resolving, AFoldersSchedulerIsTheDefault) {
  spec.scheduler = {.class_name = "PNDMScheduler", .timestep_spacing = "leading"};
  EXPECT_EQ(chosen({.steps = 4}), "512x512 4 7 pndm leading");
  EXPECT_EQ(chosen({.sampler = Sampler::Euler}), "512x512 20 7 euler linspace");
  spec.scheduler->states_spacing = true;
  EXPECT_EQ(chosen({.sampler = Sampler::Euler}), "512x512 20 7 euler leading");

  spec.scheduler = {.class_name = "DPMSolverMultistepScheduler", .karras_sigmas = true};
  EXPECT_EQ(chosen({}), "512x512 20 7 dpm++2m karras");
  EXPECT_EQ(chosen({.sampler = Sampler::Pndm}), "512x512 20 7 pndm leading");
  spec.scheduler->stochastic = true;
  EXPECT_EQ(chosen({}), "512x512 20 7 dpm++2m-sde karras");

  spec.scheduler = {.class_name = "LCMScheduler", .distilled_steps = 30};
  EXPECT_EQ(chosen({}), "512x512 20 7 lcm lcm");
  std::vector<Message> messages;
  const Sampling sampling = resolve({.sampler = Sampler::Tcd, .eta = 0.5}, spec, messages).sampling;
  EXPECT_EQ(sampling.distilled_steps, 30);
  EXPECT_EQ(eta_of(sampling), 0.5);
}

TEST_F(Resolving, ASchedulerThatWeLackIsReplacedAloud) {
  spec.scheduler = {.file = "s.json", .class_name = "DEISMultistepScheduler"};
  EXPECT_EQ(chosen({}), "512x512 20 7 dpm++2m linspace");
  EXPECT_THAT(said, ElementsAre("s.json asks for DEISMultistepScheduler, which Sfumato does not have. Using dpm++2m; "
                                "choose another with --sampler."));
  chosen({.sampler = Sampler::Euler});
  EXPECT_THAT(said, IsEmpty());
}

TEST_F(Resolving, TheTurboPresetIsAnnouncedAndYieldsToFlags) {
  spec.preset = {checkpoint::Preset::Turbo, {checkpoint::Evidence::FileName, "the file's name"}};
  EXPECT_EQ(chosen({}), "512x512 4 1 euler-a trailing");
  EXPECT_THAT(said, ElementsAre("Using the turbo preset, from the file's name."));
  EXPECT_EQ(chosen({.steps = 1, .guidance = 2, .sampler = Sampler::Euler}), "512x512 1 2 euler trailing");

  spec.scheduler = {.class_name = "EulerDiscreteScheduler", .timestep_spacing = "trailing"};
  EXPECT_EQ(chosen({}), "512x512 4 1 euler trailing");
  spec.scheduler = {.class_name = "PNDMScheduler", .timestep_spacing = "leading"};
  EXPECT_EQ(chosen({}), "512x512 4 1 euler-a trailing");
}

TEST_F(Resolving, SettingsWithNoEffectGetAWarning) {
  chosen({.negative_prompt = "fog", .guidance = 1, .batch_size = 4});
  EXPECT_THAT(said, ElementsAre(testing::StartsWith("--negative-prompt has no effect at --cfg-scale 1"),
                                testing::StartsWith("--batch-size 4 has no effect beyond --count 1")));
  chosen({.steps = 1, .sampler = Sampler::Euler, .schedule = Schedule::Leading});
  EXPECT_THAT(said, ElementsAre(testing::HasSubstr("starts at timestep 1 and will leave noise")));
  chosen({.eta = 0.5});
  EXPECT_THAT(said, ElementsAre("--eta has no effect on the dpm++2m sampler."));
}

TEST_F(Resolving, LimitsAreInclusive) {
  EXPECT_EQ(chosen({.width = 1, .height = 8192, .steps = 1000, .guidance = 100, .clip_skip = 12}),
            "1x8192 1000 100 dpm++2m karras");
  const std::pair<Request, const char*> refused[] = {
      {{.width = 0}, "--width 0 is out of range. Give a value from 1 to 8192."},
      {{.height = 8193}, "--height 8193"},
      {{.steps = 1001}, "--steps 1001"},
      {{.guidance = NAN}, "--cfg-scale nan"},
      {{.clip_skip = 13}, "from 1 to 12"},
      {{.eta = 1.5}, "--eta 1.5"},
      {{.count = 10001}, "--count 10001"},
      {{.batch_size = 0}, "--batch-size 0"},
      {{.sampler = Sampler::Pndm, .schedule = Schedule::Karras}, "--schedule karras does not work with the pndm"},
  };
  for (const auto& [request, message] : refused) EXPECT_THAT([&] { chosen(request); }, Fails(Fault::Input, message));
}

}  // namespace
}  // namespace sfumato::pipeline
