#pragma once

#include <memory>
#include <string>

#include "adapters/update.h"
#include "base/deltas.h"
#include "base/tensor_source.h"

namespace sfumato::adapters {

/// How much of an update to apply.
struct Strength {
  /// Multiplies all that it changes, so that zero changes nothing.
  double scale = 1;
  /// A plain product keeps only so many of its ranks.
  int64_t max_rank = kMaxRank;
};

/// What an update adds to a tensor of a model, in f32. The update may be for only the tensor's first columns. It and
/// the model must outlive the result. Fails if one of its values is not finite.
std::unique_ptr<const Delta> load_delta(const Update& update, const Strength& strength, const TensorSource& model,
                                        const std::string& tensor);

/// The elements of an adapter's tensor from `first` on. Fails if one is not finite.
void read_values(const Tensor& tensor, int64_t first, std::span<float> out);

}  // namespace sfumato::adapters
