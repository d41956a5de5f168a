#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/shape.h"

namespace sfumato {

/// What is to be added to one tensor. Calls may come from several threads at once.
class Delta {
 public:
  virtual ~Delta() = default;

  /// `values` stand for the tensor's elements from `first` on, and are whole slices along its first axis. The result
  /// does not depend on how the tensor is divided among calls.
  virtual void add_to(int64_t first, std::span<float> values) const = 0;
};

/// Changes to the tensors of a TensorSource, which itself stays as it is.
class Deltas {
 public:
  virtual ~Deltas() = default;

  /// Differs whenever the tensor's delta does, and is zero if it has none.
  virtual uint64_t revision(std::string_view tensor) const = 0;
  /// Reads what the delta is made from into memory. Calls may come from several threads at once.
  virtual std::unique_ptr<const Delta> load(std::string_view tensor) const = 0;
  /// A change that cannot be merged into its tensor goes to two factors instead (see base/weight_recipe.h). No source
  /// has those, so their deltas are added to zeros. These are their names and shapes.
  virtual std::map<std::string, Dims> factors() const { return {}; }
};

}  // namespace sfumato
