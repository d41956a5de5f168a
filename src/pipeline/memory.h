#pragma once

#include <array>
#include <cstdint>
#include <set>

#include "pipeline/settings.h"
#include "pipeline/stage.h"

namespace sfumato::pipeline {

/// What a generation will hold on the device. Components run one after another, so only one has working memory at a
/// time.
class MemoryNeeds {
 public:
  /// `extra_bytes` is whatever else is held while the stage runs.
  void add(const Stage& stage, uint64_t extra_bytes = 0);

  enum class Residence : uint8_t {
    Together,  ///< Every component's weights are loaded first, and stay.
    InTurn,    ///< Each component's weights are loaded when it runs, in place of the others'.
  };

  /// The fastest way that fits. Fails with the bytes needed and available if none does.
  Residence choose(const Model& model, const Settings& settings) const;

 private:
  std::array<std::set<WeightRecipe>, kComponentCount> weights_;
  std::array<uint64_t, kComponentCount> working_bytes_{};
};

}  // namespace sfumato::pipeline
