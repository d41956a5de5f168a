#pragma once

#include <memory>
#include <string>
#include <vector>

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

/// A change that is `up` times `down`. Both are row-major: `up` has `rank` columns, and `down` has `rank` rows.
struct LowRankFactors {
  size_t rank = 0;
  std::vector<float> up;
  std::vector<float> down;
};

/// The rank of an update that is a LoRA or a LoCon, with no magnitudes. Otherwise zero.
int64_t rank_as_product(const Update& update, const Strength& strength);
/// For one that has such a rank.
LowRankFactors load_factors(const Update& update, const Strength& strength);

/// The elements of an adapter's tensor from `first` on. Fails if one is not finite.
void read_values(const Tensor& tensor, int64_t first, std::span<float> out);

}  // namespace sfumato::adapters
