#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace sfumato {

/// What is to be added to one tensor. Calls may come from several threads at once.
class Delta {
 public:
  virtual ~Delta() = default;

  /// `values` stand for the tensor's elements from `first` on, and are whole slices along its first axis. The result
  /// does not depend on how the tensor is divided among calls.
  virtual void add_to(int64_t first, std::span<float> values) const = 0;
};

/// A change that is `up` times `down`. Both are row-major: `up` has `rank` columns, and `down` has `rank` rows.
struct LowRankFactors {
  int64_t rank = 0;
  std::vector<float> up;
  std::vector<float> down;
};

/// Changes to the tensors of a TensorSource, which itself stays as it is.
class Deltas {
 public:
  virtual ~Deltas() = default;

  /// Differs whenever the tensor's delta does, and is zero if it has none.
  virtual uint64_t revision(std::string_view tensor) const = 0;
  /// Reads what the delta is made from into memory. Calls may come from several threads at once.
  virtual std::unique_ptr<const Delta> load(std::string_view tensor) const = 0;
  /// The same as a product, for a tensor that it cannot be merged into. The rank is zero if it is not one.
  virtual LowRankFactors load_factors(std::string_view /*tensor*/) const { return {}; }
};

}  // namespace sfumato
