#pragma once

#include <memory>
#include <optional>

#include "checkpoint/identity.h"
#include "checkpoint/sources.h"
#include "checkpoint/tensor_views.h"
#include "checkpoint/verdict.h"

namespace sfumato::checkpoint {

/// All that can be learnt from a path. `open` and `describe` are two views of it, so they cannot disagree.
struct Reading {
  Sources sources;
  /// The model's own, or the override.
  Part vae;
  Identity identity;
  std::optional<ModelSpec> spec;
  std::shared_ptr<TensorViews> tensors = std::make_shared<TensorViews>();
  Verdict verdict;
  /// On the VAE's encoder, without which the model still draws.
  Verdict encoder_verdict;
};

Reading read_model(const Files& files, const std::string& path, const Overrides& overrides);

}  // namespace sfumato::checkpoint
