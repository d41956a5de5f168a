#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "checkpoint/checkpoint.h"

namespace sfumato::adapters {

/// An adapter laid against a model.
struct Match {
  Adapter adapter;
  std::shared_ptr<const TensorSource> model;
  /// No two matches ever have the same.
  uint64_t serial = 0;
  /// By the canonical name of the tensor that each changes.
  std::map<std::string, Update, std::less<>> updates;
  /// The adapter's tensors that have no effect.
  std::vector<std::string> unmatched;

  int64_t matched() const { return std::ssize(adapter.archive->tensors) - std::ssize(unmatched); }
};

/// Fails if nothing matches, or if the adapter was made for another architecture. Some of such a one's layers may well
/// fit, but they would only spoil the picture.
Match match(Adapter adapter, const checkpoint::Checkpoint& model);

}  // namespace sfumato::adapters
