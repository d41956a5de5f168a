#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "pipeline/prompts.h"
#include "pipeline/stage.h"

namespace sfumato::pipeline {

/// One text as the denoiser takes it.
struct Encoded {
  /// Token after token, each with the encoders' channels joined.
  std::vector<float> context;
  /// Empty unless the denoiser takes one.
  std::vector<float> pooled;
};

/// Prompts that have been through the text encoders.
class Conditioning {
 public:
  struct Weighted {
    const Encoded* encoded = nullptr;
    double weight = 1;
  };
  /// A step's prediction is negative + guidance * sum(weight * (positive - negative)), or without guidance
  /// sum(weight * positive): Liu et al., "Compositional Visual Generation with Composable Diffusion Models".
  struct Moment {
    /// Null without guidance.
    const Encoded* negative = nullptr;
    std::vector<Weighted> positives;
  };

  Conditioning() = default;
  explicit Conditioning(Prompts prompts) : prompts_(std::move(prompts)) {}

  const Prompts& prompts() const { return prompts_; }

  /// `encoders` runs the `text_graph`. `report` hears how far it is, from 0 to 1.
  Task encode(Runner& encoders, Model& model, std::function<void(double)> report = {});

  /// After `encode`. Steps count from 0, and any past the last are like the last. A text has one address throughout.
  Moment at(int64_t step) const;

 private:
  void fill_inputs(Runner& encoders, const Prompts::Passage& passage) const;
  void apply_weights(const Prompts::Passage& passage, std::vector<float>& context) const;
  /// Each version of the part, `tokens` long.
  std::vector<Encoded> join(const Prompts::Part& part, const std::vector<Encoded>& passages, int64_t tokens) const;
  int64_t context_width() const;

  Prompts prompts_;
  /// By part, then by version.
  std::vector<std::vector<Encoded>> positives_;
  std::vector<Encoded> negatives_;
};

}  // namespace sfumato::pipeline
