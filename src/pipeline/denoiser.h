#pragma once

#include <deque>
#include <vector>

#include "pipeline/batch.h"
#include "pipeline/canvas.h"
#include "pipeline/conditioning.h"
#include "pipeline/plan.h"
#include "pipeline/workshop.h"

namespace sfumato::pipeline {

/// All that one pass is given, whichever batch it is over.
struct PassInputs {
  const Request& request;
  const Settings& settings;
  const Canvas& canvas;
  const Pass& pass;
  const PassStages& stages;
  const Conditioning& conditioning;
  const Groundwork& groundwork;
};

/// A UNet in one form with its ControlNets, ready to run on one batch.
class Denoiser {
 public:
  Denoiser(const Workshop& workshop, const PassInputs& inputs, const DenoiserStages& stages, const Batch& batch);

  /// The guided form takes both, and the other either one. What depends on them alone is computed only when they
  /// change.
  void read(const Encoded* negative, const Encoded* positive);
  /// Has an output go to other memory.
  void bind(std::string_view port, const runtime::TensorMemory& memory) { unet_.bind(port, memory); }
  Task run(const Step& step, const runtime::TensorMemory& latent, Reporter report);

 private:
  /// Sets each ControlNet's strength for the step, and returns those that must run.
  std::vector<Runner*> steer(const Step& step);

  const PassInputs& in_;
  const DenoiserStages& stages_;
  Shape latent_;
  Runner unet_;
  std::deque<Runner> controls_;
  std::vector<float> strengths_;
  const Encoded* negative_ = nullptr;
  const Encoded* positive_ = nullptr;
};

}  // namespace sfumato::pipeline
