#pragma once

#include <optional>
#include <vector>

#include "schedule/cpu/register_tile.h"
#include "schedule/quantised_weight.h"

namespace sfumato::schedule::cpu {

/// Some of a panel's weights for one tap, with a row for each input channel.
class PanelRows {
 public:
  explicit PanelRows(const Matrix& numbers) : numbers_(numbers) {}
  /// Row `k` is the filter's column `first + k * taps`.
  PanelRows(const QuantisedWeight& blocks, Value panel, Value first, int64_t taps)
      : blocks_(blocks), panel_(panel), first_(first), taps_(taps) {}

  Value load(Value k, int column, int lanes) const;
  void prefetch(Value k) const;

 private:
  Matrix numbers_;
  std::optional<QuantisedWeight> blocks_;
  Value panel_, first_;
  int64_t taps_ = 1;
};

/// One task's share of a Linear or Conv: some rows of the input against some *strips* of the filter, and their sums.
/// The strips are its panels, each once for every window.
class ProductTask {
 public:
  /// Tasks are whole *tiles* of `tile_rows` rows, and runs of panels that come to a multiple of `strip_multiple`
  /// strips.
  struct Shares {
    int64_t all_rows = 0;
    int64_t tile_rows = 1;
    int64_t strip_multiple = 1;
    /// At most.
    int64_t tiles = 1;
    int64_t strips = 1;
    /// How many times as much as in f32 it costs to prepare a factor, counted in multiply-adds.
    double overhead = 1;
  };

  ProductTask(Emitter& emitter, const Shares& shares);

  /// The whole fusion, once the task's code is written.
  Lowering lowering(int64_t multiply_adds) const { return emitter_.lowering(tasks_, multiply_adds); }

  int64_t panel_width() const { return width_; }
  int64_t most_rows() const { return most_rows_; }
  Value first_row() const { return first_row_; }
  Value rows() const { return rows_; }
  /// Rounded up to whole tiles.
  Value padded_rows() const { return (rows_ + (tile_rows_ - 1)) / tile_rows_ * tile_rows_; }
  /// To make up the multiple, the filter's last panel may be there twice.
  Value strips() const { return strips_; }

  /// A strip's, from an input channel on.
  PanelRows weights_of(Value strip, Value channel, Term tap) const;
  Matrix sums_of(Value strip) const { return {sums_ + strip * (most_rows_ * width_), width_}; }

  /// Asks for what `store` will touch with this strip.
  void prefetch_result(const Pixel& pixel, Value strip) const;
  /// Finishes the fusion for one row of the sums.
  void store(Value row, const Pixel& pixel) const;

 private:
  Emitter& emitter_;
  const Problem& problem_;
  const std::vector<int64_t> windows_;
  const int64_t width_;
  const int64_t all_panels_;
  const int64_t tile_rows_;
  const int64_t most_rows_;
  int64_t panel_multiple_ = 1;
  int64_t tasks_ = 0;
  Address sums_;
  Value first_row_, rows_, first_panel_, panels_, strips_;
};

}  // namespace sfumato::schedule::cpu
