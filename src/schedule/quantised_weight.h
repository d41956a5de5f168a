#pragma once

#include "base/weight_recipe.h"
#include "kernel/builder.h"

namespace sfumato::schedule {

/// Decodes a weight that is held as Q8 or Q4, in the layout that `WeightRecipe` describes.
class QuantisedWeight {
 public:
  /// `words` is the start of its memory.
  QuantisedWeight(kernel::Address words, const WeightRecipe& recipe);

  /// For one in panels: adjacent rows of one column, from the panel's row `first` on.
  kernel::Value load_line(kernel::Value panel, kernel::Value column, kernel::Term first, int lanes) const;
  void prefetch_line(kernel::Value panel, kernel::Value column) const;
  /// How many columns of a panel fill so many bytes.
  int64_t columns_in(int64_t bytes) const;

  /// For any other: adjacent numbers of one row, counted as they are held. They are all of one tap.
  kernel::Value load_run(kernel::Value row, kernel::Value first, int lanes) const;

 private:
  /// In a panel, or else a row. Each counts in its own fields.
  kernel::Value code_index(kernel::Value unit, kernel::Value column) const;
  kernel::Value scale_index(kernel::Value unit, kernel::Value column) const;

  kernel::Address words_;
  kernel::Field codes_;
  int64_t columns_;
  int64_t taps_;
  int64_t rows_in_unit_;
  int64_t unit_bits_;
};

}  // namespace sfumato::schedule
