#pragma once

#include <bitset>
#include <utility>
#include <vector>

#include "pipeline/memory.h"
#include "pipeline/model.h"
#include "pipeline/progress.h"
#include "pipeline/stage.h"

namespace sfumato::pipeline {

/// What the parts of a generation share: the model, whose weights come and go as the memory plan says, and the
/// progress that the host is shown.
class Workshop {
 public:
  /// `residence` may be filled in later, before anything is loaded.
  Workshop(Model& model_given, Observe observe_given, const Residence& residence)
      : model(model_given), observe(std::move(observe_given)), residence_(residence) {}

  /// A phase that needs no weights.
  void begin(Phase phase);
  /// Loads every component, unless they are to be loaded as they run.
  Task preload();
  /// Sees that these components' weights are there, freeing others' if the plan says so, and then begins the phase.
  Task enter(Phase phase, std::vector<Component> components);
  /// Says that the generation will not run this component again.
  void retire(Component component) { retired_[component] = model.options.serves_once; }

  /// For a stage whose component was entered.
  Runner runner(const Stage& stage) const { return {model, stage, observe}; }
  /// Of the progress through the phase.
  Reporter reporter() {
    return [this](double fraction) { progress.fraction = fraction; };
  }

  Model& model;
  const Observe observe;
  Progress progress;

 private:
  /// Reads weights that will be loaded last, so that damage to them is not found only after all the sampling.
  Task check_early(Component component);
  Task load(std::vector<Component> components);
  void evict_for(const std::vector<Component>& components);

  const Residence& residence_;
  std::bitset<kComponentCount> retired_;
};

}  // namespace sfumato::pipeline
