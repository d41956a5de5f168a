#include "weights/loader.h"

#include <algorithm>

namespace sfumato::weights {
namespace {

/// A piece stays in a core's cache from the file to the device.
constexpr int64_t kPieceBytes = 256 << 10;
/// What each worker loads before the host gets control back.
constexpr uint64_t kTurnBytes = 16 << 20;

}  // namespace

void Loader::queue(const WeightRecipe& recipe, runtime::BufferView to) {
  const int64_t row_bytes = recipe.columns * size_of(recipe.dtype);
  const int64_t step = round_up(ceil_div(kPieceBytes, row_bytes), std::max<int64_t>(recipe.panel, 1));
  for (int64_t row = 0; row < recipe.padded_rows(); row += step) {
    const int64_t rows = std::min(step, recipe.padded_rows() - row);
    pending_.push_back({&recipe, row, rows, to.part(row * row_bytes, rows * row_bytes)});
  }
  queued_bytes_ += recipe.bytes();
}

bool Loader::advance() {
  if (pending_.empty()) return true;
  size_t pieces = 0;
  uint64_t bytes = 0;
  while (pieces < pending_.size() && bytes < kTurnBytes * workers_.count()) bytes += pending_[pieces++].to.size;
  packers_.resize(workers_.count());
  workers_.for_each(static_cast<int64_t>(pieces), [&](int64_t index, int worker) {
    const Piece& piece = pending_[index];
    device_.upload(packers_[worker].pack(source_, *piece.recipe, piece.first_row, piece.rows), piece.to);
  });
  pending_.erase(pending_.begin(), pending_.begin() + pieces);
  loaded_bytes_ += bytes;
  return pending_.empty();
}

double Loader::progress() const {
  return queued_bytes_ == 0 ? 1 : static_cast<double>(loaded_bytes_) / static_cast<double>(queued_bytes_);
}

}  // namespace sfumato::weights
