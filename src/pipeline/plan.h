#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pipeline/memory.h"
#include "pipeline/settings.h"
#include "pipeline/stage.h"
#include "pipeline/task.h"

namespace sfumato::pipeline {

/// Every stage of a generation, compiled to kernel IR, and how they share the device's memory.
struct Plan {
  struct Batch {
    Stage denoiser;
    Stage mix;
  };

  Stage text;
  std::optional<Stage> probe;
  /// By batch size: the last batch may be smaller.
  std::map<int64_t, Batch> batches;
  Stage decoder;
  /// What the decoder takes at a time: one whole latent, unless that cannot fit.
  Shape tile;
  Residence residence;
  /// What the user should know of it.
  std::vector<Message> messages;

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
};

/// Answers a lack of memory by evicting components, then by streaming weights, then by decoding in tiles, and else
/// fails with the figures.
Task make_plan(PlanInputs inputs, Plan& plan);

Shape latent_shape(const checkpoint::ModelSpec& spec, const Settings& settings, int64_t images);

/// The user's options as they apply to each graph. The VAE may overflow f16, and nothing in its tensors tells whether
/// it will. The sampler is f32, since its errors would add up over the steps.
compiler::Options options_for(Component component, compiler::Options chosen);
compiler::Options options_for_sampler(compiler::Options chosen);

}  // namespace sfumato::pipeline
