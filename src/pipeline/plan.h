#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pipeline/memory.h"
#include "pipeline/networks.h"
#include "pipeline/pass.h"
#include "pipeline/settings.h"
#include "pipeline/stage.h"
#include "pipeline/task.h"
#include "pipeline/tiles.h"

namespace sfumato::pipeline {

/// A VAE's encoder or decoder, for one image.
struct VaeStage : Stage {
  Shape latent;
  /// What it takes at a time: the whole latent, unless that cannot fit.
  Shape tile;
  Cell input;
  Cell output;
  double latent_scale = 1;

  Tiles tiles() const { return {latent, tile, input, output}; }
};

/// A UNet in one form, and the ControlNets that run before it.
struct DenoiserStages {
  DenoiserForm form;
  Stage unet;
  std::vector<Stage> controls;
};

/// All that a step runs on a batch of one size.
struct StepStages {
  std::vector<DenoiserStages> denoisers;
  Stage mix;
  std::optional<Stage> rescale;
  std::optional<Stage> keep;
};

struct PassStages {
  /// These turn the latents of the pass before into larger pictures.
  std::optional<VaeStage> decoder;
  std::optional<Stage> upscaler;
  Shape upscaler_tile;

  std::optional<VaeStage> encoder;
  std::optional<VaeStage> previewer;
  /// By batch size: the last batch may be smaller.
  std::map<int64_t, StepStages> batches;
};

/// Every stage of a generation, compiled to kernel IR, and how they share the device's memory.
struct Plan {
  /// The model's and the refiner's, if they have a pass.
  std::map<Component, Stage> texts;
  std::optional<Stage> probe;
  std::vector<PassStages> passes;
  VaeStage decoder;
  std::optional<Stage> safety_checker;
  Residence residence;
  /// What the user should know of it.
  std::vector<Message> messages;

  /// The first pass's UNet, for a full batch.
  const Stage& denoiser() const { return passes.front().batches.rbegin()->second.denoisers.front().unet; }
  std::vector<Stage*> stages();
};

/// What a plan is made from. It needs no device.
struct PlanInputs {
  const checkpoint::Checkpoint& model;
  const target::Target& target;
  const compiler::Options& options;
  const Settings& settings;
  /// The images in all.
  int64_t count = 1;
  Allowance allowance;
  /// By default, that of text to image.
  std::vector<Pass> passes;
  Networks networks;
};

/// Answers a lack of memory by evicting components, then by streaming weights, then by encoding and decoding in tiles,
/// and else fails with the figures.
Task make_plan(PlanInputs inputs, Plan& plan);

/// The user's options as they apply to each graph. The VAE may overflow f16, and nothing in its tensors tells whether
/// it will. The sampler is f32, since its errors would add up over the steps.
compiler::Options options_for(Component component, compiler::Options chosen);
compiler::Options options_for_sampler(compiler::Options chosen);

}  // namespace sfumato::pipeline
