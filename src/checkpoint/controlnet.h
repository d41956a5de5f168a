#pragma once

#include <memory>
#include <optional>
#include <string>

#include "checkpoint/family.h"
#include "checkpoint/sources.h"
#include "checkpoint/tensor_views.h"
#include "checkpoint/verdict.h"

namespace sfumato::checkpoint {

/// All that can be learnt of a ControlNet without the model that it is to steer.
struct ControlNetReading {
  /// Empty for anything else, or for a kind that is not supported.
  std::optional<ControlNetSpec> spec;
  Family family = Family::Sd1;
  std::shared_ptr<TensorViews> tensors = std::make_shared<TensorViews>();
  Verdict verdict;
};

/// `name` is to start its tensors' names.
ControlNetReading read_controlnet_in(const Sources& sources, const std::string& name);

}  // namespace sfumato::checkpoint
