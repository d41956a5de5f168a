#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/model.h"
#include "pipeline/plan.h"
#include "pipeline/progress.h"
#include "pipeline/request.h"
#include "pipeline/settings.h"
#include "pipeline/stage.h"
#include "pipeline/task.h"

namespace sfumato::pipeline {

/// The clean latents as one step sees them: a weighted sum of two tensors on the device, each a whole buffer of f32.
/// Only work that is asked of the device at once may read them.
struct Estimate {
  Shape shape;
  const runtime::Buffer& latent;
  const runtime::Buffer& prediction;
  float latent_weight = 0;
  float prediction_weight = 0;
};

/// How the host follows the sampling.
struct Watch {
  std::function<void(const Estimate&)> estimate;
  /// Otherwise no step reads from the device, and a NaN is found only after the last.
  bool finds_nan_early = true;
};

/// One request on its way to images. The host calls `advance` until it returns true, and between calls shows progress
/// and takes what is ready. To cancel, destroy it: the model can go on to serve another.
class Generation {
 public:
  /// Fails at once on a request that the model cannot serve.
  Generation(Model& model, Request request, Observe observe = {}, Watch watch = {});
  Generation(const Generation&) = delete;

  /// Does a little work, all in the phase that `progress` names afterwards, and never waits for the device. Only the
  /// toolchain can take longer than a fraction of a second.
  bool advance() { return task_.advance(); }

  const Progress& progress() const { return progress_; }
  /// Final from the Text phase on: a probe may change the size and the prediction.
  const Settings& settings() const { return settings_; }
  std::vector<Message> take_messages() { return std::exchange(messages_, {}); }
  std::vector<Image> take_images() { return std::exchange(images_, {}); }

 private:
  /// A prompt as the denoiser takes it.
  struct Conditioning {
    std::vector<float> context;
    std::vector<float> pooled;
  };

  Task run();
  /// Compiles every stage, sees that it all fits, and only then builds kernels and loads weights.
  Task prepare();
  Task load(std::vector<Component> components);
  Task probe();
  Task encode_prompts();
  Task encode(Runner& runner, const std::string& prompt, Conditioning& result);
  Task sample(int64_t first, int64_t images, std::vector<float>& result);
  Task decode(std::vector<float> latents);
  Task decode_one(Runner& decoder, std::span<const float> latent, std::vector<float>& picture);

  void settle();
  void warn_if_cut(std::string_view flag, const std::string& prompt);
  void fill_conditioning(Runner& denoiser, int64_t images) const;
  void enter(Phase phase);
  /// Reports progress through part `index` of the phase's `parts`.
  std::function<void(double)> reporter(int64_t index, int64_t parts);
  const checkpoint::ModelSpec& spec() const { return model_.checkpoint.spec; }
  Shape latent_shape(int64_t images) const { return pipeline::latent_shape(spec(), settings_, images); }

  Model& model_;
  Request request_;
  Observe observe_;
  Watch watch_;
  Settings settings_;
  Progress progress_;
  std::vector<Message> messages_;
  std::vector<Image> images_;

  Plan plan_;
  Conditioning positive_;
  Conditioning negative_;

  /// Last, since it uses all the rest.
  Task task_;
};

}  // namespace sfumato::pipeline
