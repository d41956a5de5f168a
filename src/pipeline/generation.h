#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "pipeline/batch.h"
#include "pipeline/canvas.h"
#include "pipeline/conditioning.h"
#include "pipeline/loras.h"
#include "pipeline/model.h"
#include "pipeline/networks.h"
#include "pipeline/pass.h"
#include "pipeline/plan.h"
#include "pipeline/progress.h"
#include "pipeline/request.h"
#include "pipeline/settings.h"
#include "pipeline/task.h"
#include "pipeline/watch.h"
#include "pipeline/workshop.h"

namespace sfumato::pipeline {

/// One request on its way to images. The host calls `advance` until it returns true, and between calls shows progress
/// and takes what is ready. To cancel, destroy it: the model can go on to serve another.
class Generation {
 public:
  /// Fails at once on a request that the model cannot serve.
  Generation(Model& model, Request request, Observe observe = {}, Watch watch = {});
  Generation(const Generation&) = delete;

  /// Does a little work, all in the phase that `progress` names afterwards, and never waits for the device. Only the
  /// toolchain, and the resizing of a large photo, can take longer than a fraction of a second.
  bool advance() { return task_.advance(); }

  const Progress& progress() const { return workshop_.progress; }
  /// Final from the Text phase on: a probe may change the size and the prediction.
  const Settings& settings() const { return settings_; }
  std::vector<Message> take_messages() { return std::exchange(messages_, {}); }
  std::vector<Image> take_images() { return std::exchange(images_, {}); }
  std::vector<Image> take_previews() { return std::exchange(previews_, {}); }

 private:
  /// Works out the settings and the passes. It needs no device.
  void settle();
  void read_prompts(std::vector<Message>& messages);

  Task run();
  /// Compiles every stage, sees that it all fits, and only then builds kernels and loads weights.
  Task prepare();
  Task probe();
  Task encode_prompts();
  Task encode_images(size_t index);
  Task draw(Batch& batch);
  /// Hands each image over at once, unless it must wait in `unchecked`.
  Task decode(const Batch& batch, std::vector<Image>& unchecked);
  Task check(std::vector<Image> unchecked);

  void hand_over(Image image);
  const checkpoint::ModelSpec& spec() const { return model_.checkpoint.spec; }

  Model& model_;
  Request request_;
  Watch watch_;
  std::vector<Message> messages_;
  std::vector<Image> images_;
  std::vector<Image> previews_;

  Loras loras_;
  Networks networks_;
  Settings settings_;
  std::optional<Canvas> canvas_;
  std::vector<Pass> passes_;
  /// These two have an element for each pass.
  std::vector<Conditioning> conditionings_;
  std::vector<Groundwork> groundworks_;
  Plan plan_;
  Workshop workshop_;

  /// Last, since it uses all the rest.
  Task task_;
};

}  // namespace sfumato::pipeline
