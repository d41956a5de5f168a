#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::checkpoint {

/// How a fact that tensor shapes cannot tell was decided, most trusted first.
enum class Evidence : uint8_t { Flag, Config, Sidecar, Marker, Metadata, FileName, Probe, ProbePending, Convention };

struct Reason {
  Evidence evidence = Evidence::Convention;
  /// For users, to follow "from": "--prediction", "the marker tensor v_pred", "the family's convention".
  std::string source = "the family's convention";
};

template <typename T>
struct Fact {
  T value{};
  Reason reason;
};

enum class Prediction : uint8_t { Epsilon, Velocity };
enum class Activation : uint8_t { Gelu, QuickGelu };
/// A way of distilling a model to a few steps, which leaves it looking like its parent.
enum class Preset : uint8_t { None, Turbo, Lightning, Lcm };

/// As `inspect --json` spells them: "file-name", "eps", "v", "quick-gelu", "turbo", "lightning", "lcm".
std::string_view name_of(Evidence evidence);
std::string_view name_of(Prediction prediction);
std::string_view name_of(Activation activation);
std::string_view name_of(Preset preset);

/// A CLIP text transformer.
struct TextEncoderSpec {
  /// The start of its tensors' names: "text_encoder" or "text_encoder_2".
  std::string name;
  int64_t width = 0;
  int64_t tokens = 77;
  int64_t layers = 0;
  Fact<int64_t> heads;
  Fact<Activation> activation;
  /// What follows the end token.
  Fact<int32_t> pad_token;
  float norm_epsilon = 1e-5F;

  /// The denoiser was trained on the output of this many layers, which AUTOMATIC1111 calls `usual_clip_skip`.
  int64_t context_layers = 0;
  int64_t usual_clip_skip = 1;
  /// Whether that output goes through the final norm.
  bool normalizes_context = true;
  /// The width of the projected end token, or zero if the denoiser does not take this encoder's.
  int64_t pooled_width = 0;

  int64_t max_clip_skip() const { return context_layers + usual_clip_skip - 1; }
};

/// A residual block, then `depth` transformer blocks.
struct UNetLayer {
  int64_t width = 0;
  int64_t depth = 0;
  int64_t heads = 0;
  /// Pruned ControlNets keep the norm and the two projections of a transformer whose depth is zero.
  bool has_hollow_transformer = false;
};
/// The layers at one resolution. Every level but the last of its path ends by halving or doubling the image.
using UNetLevel = std::vector<UNetLayer>;

struct UNetSpec {
  /// An inpainting model takes a mask and a second latent as well as the one that it returns.
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  /// The widths of the inputs. The last two are zero unless the model takes a pooled prompt and the image's size.
  int64_t context_width = 0;
  int64_t time_features = 0;
  int64_t pooled_width = 0;
  int64_t size_features = 0;

  std::vector<UNetLevel> down;
  UNetLevel middle;
  std::vector<UNetLevel> up;
  Reason heads_reason;
  Fact<int64_t> norm_groups;
  float norm_epsilon = 1e-5F;

  /// Not zero for a latent consistency model, which is told the guidance scale and needs no negative pass.
  int64_t guidance_features = 0;
  /// The refiner's size features end with a score in place of the size to draw.
  bool takes_aesthetic_score = false;

  bool inpaints() const { return in_channels == 2 * out_channels + 1; }
  /// How many numbers the size features stand for.
  int64_t size_numbers() const { return takes_aesthetic_score ? 5 : 6; }
  /// The width of each image that the way down hands to the way up, in the order that they are made.
  std::vector<int64_t> skip_widths() const;
};

/// A trained copy of a UNet's way down and middle, steered by a picture: the hint.
struct ControlNetSpec {
  /// The start of its tensors' names.
  std::string name;
  /// It has no `up`.
  UNetSpec copy;
  /// How many times the hint is halved on its way to the latent's size.
  int64_t hint_halvings = 0;
};

struct VaeSpec {
  int64_t latent_channels = 0;
  /// The width of each of the decoder's residual blocks, level by level from the smallest image.
  std::vector<std::vector<int64_t>> up;
  Fact<int64_t> norm_groups;
  /// The denoiser's latents are the VAE's times this.
  Fact<double> latent_scale;
  /// The same as `up` for the encoder, from the largest image. Empty if there is no encoder.
  std::vector<std::vector<int64_t>> down;
  /// Bohan's tiny autoencoder, TAESD, whose blocks have no norms and whose encoder gives one latent, with no variance.
  bool is_tiny = false;

  bool has_encoder() const { return !down.empty(); }
  /// Pixels along the side of one latent cell.
  int64_t factor() const { return (int64_t{1} << up.size()) / 2; }
};

/// A CLIP vision transformer, and how a picture is prepared for it.
struct ImageEncoderSpec {
  int64_t layers = 0;
  int64_t heads = 0;
  Activation activation = Activation::QuickGelu;
  float norm_epsilon = 1e-5F;

  /// In pixels. The picture is scaled until its shorter side is `scaled_side`, and a square of `side` is cut from its
  /// middle. Each whole `patch` by `patch` of that is a token.
  int64_t scaled_side = 0;
  int64_t side = 0;
  int64_t patch = 0;
  /// Of red, green and blue from 0 to 1.
  std::vector<float> means;
  std::vector<float> deviations;

  int64_t patches_across() const { return side / patch; }
  /// The first stands for the whole picture.
  int64_t tokens() const { return 1 + patches_across() * patches_across(); }
};
/// The concepts that it looks for in each picture are among its tensors.
using SafetyCheckerSpec = ImageEncoderSpec;

/// The noise that the model was trained with.
struct NoiseSchedule {
  enum class Curve : uint8_t { ScaledLinear, Linear };  ///< Whether the betas' roots or the betas are evenly spaced.

  Curve curve = Curve::ScaledLinear;
  double beta_start = 0.00085;
  double beta_end = 0.012;
  int64_t timesteps = 1000;
  /// The betas are then rescaled so that the last timestep is pure noise: Lin et al., "Common Diffusion Noise
  /// Schedules and Sample Steps are Flawed".
  bool zero_terminal_snr = false;
};

/// The sampler that a diffusers folder asks for, with diffusers' defaults for that class filled in.
struct SchedulerSpec {
  std::string file;
  /// Such as "PNDMScheduler". It may be one that Sfumato does not have.
  std::string class_name;
  /// "leading", "trailing" or "linspace".
  std::string timestep_spacing;
  /// Whether the file gives the spacing. If not, it is the class's own and does not carry over to another sampler.
  bool states_spacing = false;
  int64_t steps_offset = 1;
  bool set_alpha_to_one = false;
  bool karras_sigmas = false;
  bool exponential_sigmas = false;
  /// A setting of this class that Sfumato does not honour, such as "solver_order is 3". It matters only if the
  /// folder's own sampler is used.
  std::string unsupported;
  /// The class is DPMSolverMultistepScheduler, set to solve the stochastic equation: DPM++ 2M SDE.
  bool stochastic = false;
  /// How many evenly spaced timesteps a consistency model was distilled on.
  int64_t distilled_steps = 50;
};

/// Everything about a model but its weights. Only `checkpoint` knows about families: others read the fields.
struct ModelSpec {
  /// A label to show: "sd1", "sd2", "sdxl" or "sdxl-refiner".
  std::string family;
  /// Their outputs are joined, channel after channel, into the denoiser's context.
  std::vector<TextEncoderSpec> text_encoders;
  UNetSpec unet;
  VaeSpec vae;

  Fact<Prediction> prediction;
  /// The side in pixels of the square that it was trained on.
  Fact<int64_t> native_size;
  Fact<NoiseSchedule> noise;
  Fact<Preset> preset;
  /// With no negative prompt, context and pooled vector are zeros, not those of an empty prompt.
  Fact<bool> zero_negative;
  std::optional<SchedulerSpec> scheduler;
  /// Its tensors' names start with "safety_checker.".
  std::optional<SafetyCheckerSpec> safety_checker;
  /// The folder's index names one, but its weights are not there.
  bool lacks_safety_checker = false;

  /// The steps that a model with a preset was distilled for, if its name says.
  std::optional<int64_t> preset_steps;

  /// If so, `prediction` and perhaps `native_size` are guesses until `settle_by_probe`.
  bool needs_probe() const { return prediction.reason.evidence == Evidence::ProbePending; }
};

/// One pass of the denoiser that tells eps from v: a square latent and a short context, both filled with `value`.
struct Probe {
  static constexpr int64_t kLatentSide = 8;
  static constexpr int64_t kTokens = 2;
  static constexpr float kValue = 0.5F;
  static constexpr float kTimestep = 999;
};

/// Decides what was pending from the denoiser's output for the Probe.
void settle_by_probe(ModelSpec& spec, std::span<const float> output);

}  // namespace sfumato::checkpoint
