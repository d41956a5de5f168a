#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/noise.h"
#include "raster/image.h"
#include "raster/resize.h"

namespace sfumato::pipeline {

enum class Sampler : uint8_t {
  Euler,
  EulerAncestral,
  DpmPlusPlus2M,
  Ddim,
  Pndm,
  Heun,
  Lms,
  DpmPlusPlus2MSde,
  DpmPlusPlusSde,
  UniPc,
  Lcm,
  Tcd,
};

/// Which noise levels a sampler visits, as diffusers defines them. The first three space the timesteps evenly; the
/// next two space the noise levels themselves; the last picks among the timesteps that a model was distilled on.
enum class Schedule : uint8_t { Leading, Trailing, Linspace, Karras, Exponential, Lcm };

inline constexpr int64_t kMaxImageSide = 8192;
inline constexpr int64_t kMaxSteps = 1000;
inline constexpr int64_t kMaxGuidance = 100;
inline constexpr int64_t kMaxCount = 10000;
inline constexpr int64_t kMaxBatchSize = 64;
inline constexpr int64_t kMaxControls = 8;
inline constexpr int64_t kMaxControlStrength = 10;
inline constexpr int64_t kMaxMaskBlur = 256;
inline constexpr int64_t kMaxHiresScale = 8;

struct Lora {
  std::string path;
  double scale = 1;
  /// On the text encoders, if that is to differ.
  std::optional<double> text_scale;
  /// What a prompt calls it, if not by its file's name.
  std::string name;

  bool operator==(const Lora&) const = default;
};

/// Which part of the init image to repaint.
struct Mask {
  /// White is repainted. It has the init image's shape, if not its size.
  raster::Image image;
  bool invert = false;
  /// The deviation of a Gaussian that softens its edge, in the init image's pixels.
  double blur = 0;
  /// Draws only the mask's surroundings, enlarged: its bounds, and `padding` of the init image's pixels round them.
  bool only_masked = false;
  int64_t padding = 32;
};

struct Canny {
  double low = 100;
  double high = 200;
};

/// A ControlNet, and the picture that steers it.
struct Control {
  std::string path;
  raster::Image image;
  double strength = 1;
  /// The steps that it acts on, as shares of those that are run.
  double start = 0;
  double end = 1;
  /// If given, the ControlNet sees the image's edges.
  std::optional<Canny> canny;
};

/// A second pass, over the first's picture enlarged.
struct Hires {
  enum class Upscaler : uint8_t { Latent, Lanczos, Network };

  Upscaler upscaler = Upscaler::Latent;
  raster::Interpolation latent_interpolation = raster::Interpolation::Bilinear;
  /// The network's file.
  std::string path;
  /// Counts only if neither side is given. With one, the other keeps the shape.
  double scale = 2;
  std::optional<int64_t> width;
  std::optional<int64_t> height;
  /// Those that are run, as AUTOMATIC1111 counts them. By default, the request's.
  std::optional<int64_t> steps;
  double strength = 0.7;
};

/// A second model for the last steps of the last pass.
struct Refiner {
  std::string path;
  /// It takes over where this share of the timesteps lies behind. 0.8, unless `strength` is given.
  std::optional<double> switch_at;
  /// If given, the first model finishes, and the refiner draws over its picture at this strength.
  std::optional<double> strength;
};

/// What to draw. Whatever is left out is the model's to choose. Paths are opened through the host's files.
struct Request {
  std::string prompt;
  /// To SDXL, none is not the same as an empty one.
  std::optional<std::string> negative_prompt;
  std::optional<int64_t> width;
  std::optional<int64_t> height;
  std::optional<int64_t> steps;
  std::optional<double> guidance;
  std::optional<int64_t> clip_skip;
  std::optional<Sampler> sampler;
  std::optional<Schedule> schedule;
  /// Image i uses seed + i, whatever the batch size.
  uint64_t seed = 0;
  Rng rng = Rng::Cpu;
  int64_t count = 1;
  int64_t batch_size = 1;
  /// From 0 to 1: how much fresh noise a step adds, for the samplers that add any.
  std::optional<double> eta;
  /// From 0 to 1: how far a guided prediction is scaled back to the deviation of the prompt's own.
  std::optional<double> guidance_rescale;

  /// Reads the prompts as plain words, and no more of them than a text encoder takes at once.
  bool literal_prompt = false;
  /// Textual inversions, which the prompts call by their files' names.
  std::vector<std::string> embeddings;
  std::string embedding_folder;
  std::vector<Lora> loras;
  /// Where to find those that the prompt names.
  std::string lora_folder;

  /// Stretched to the size that is drawn. By default, that has its shape.
  std::optional<raster::Image> init_image;
  /// From 0 to 1: the share of the steps that is run over it.
  std::optional<double> strength;
  /// With one, each image has the init image's size, and its very pixels wherever the mask is black.
  std::optional<Mask> mask;
  std::vector<Control> controls;
  std::optional<Hires> hires;
  std::optional<Refiner> refiner;

  /// A TAESD that decodes in the VAE's place.
  std::string tiny_vae;
  /// One that decodes previews, if not that, and how many passes of the denoiser lie between them. Zero is for none.
  std::string preview_vae;
  int64_t preview_interval = 0;
  /// Allows previews with no TAESD. Those have a pixel for each of the latent's, and cost next to nothing.
  bool rough_previews = false;
};

/// Fails, naming the flag, on anything that is past a limit whatever the model.
void check_limits(const Request& request);

}  // namespace sfumato::pipeline
