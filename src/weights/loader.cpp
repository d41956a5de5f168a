#include "weights/loader.h"

#include <algorithm>

namespace sfumato::weights {
namespace {

/// A piece stays in a core's cache from the file to the device.
constexpr int64_t kPieceBytes = 256 << 10;
/// What each worker loads before the host gets control back.
constexpr uint64_t kTurnBytes = 16 << 20;
/// The weights whose deltas are held at once, however many workers there are.
constexpr uint64_t kChangedTurnBytes = 32 << 20;

}  // namespace

void Loader::queue(const WeightRecipe& recipe, runtime::BufferView to) {
  // On its way, a quantised weight takes as much room as one of 16 bits.
  const int64_t row_bytes = recipe.columns * (is_quantised(recipe.dtype) ? 2 : size_of(recipe.dtype));
  const int64_t step = round_up(ceil_div(kPieceBytes, row_bytes), std::max<int64_t>(recipe.panel, 1));
  for (int64_t row = 0; row < recipe.padded_rows(); row += step) {
    const int64_t rows = std::min(step, recipe.padded_rows() - row);
    pending_.push_back({&recipe, row, rows, to.part(recipe.bytes_of_rows(row), recipe.bytes_of_rows(rows))});
  }
  queued_bytes_ += recipe.bytes();
}

bool Loader::advance() {
  if (pending_.empty()) return true;
  size_t pieces = 0;
  for (uint64_t bytes = 0; pieces < pending_.size() && bytes < kTurnBytes * workers_.count(); ++pieces) {
    bytes += pending_[pieces].to.size;
  }
  if (deltas_ != nullptr) pieces = load_deltas(pieces);
  packers_.resize(workers_.count());
  workers_.for_each(static_cast<int64_t>(pieces), [&](int64_t index, int worker) {
    const Piece& piece = pending_[index];
    device_.upload(packers_[worker].pack(source_, *piece.recipe, piece.first_row, piece.rows, loaded_deltas_),
                   piece.to);
  });
  for (; pieces > 0; --pieces, pending_.pop_front()) loaded_bytes_ += pending_.front().to.size;
  return pending_.empty();
}

size_t Loader::load_deltas(size_t pieces) {
  LoadedDeltas needed;
  size_t covered = 0;
  for (uint64_t changed_bytes = 0; covered < pieces && changed_bytes < kChangedTurnBytes; ++covered) {
    const Piece& piece = pending_[covered];
    for (const Share& share : shares_of(source_, *piece.recipe, piece.first_row, piece.rows)) {
      if (deltas_->revision(*share.tensor) == 0) continue;
      changed_bytes += piece.to.size / piece.rows * share.rows;
      needed.insert(loaded_deltas_.extract(*share.tensor));
      needed.try_emplace(*share.tensor);
    }
  }
  loaded_deltas_ = std::move(needed);

  std::vector<LoadedDeltas::value_type*> missing;
  for (auto& entry : loaded_deltas_) {
    if (!entry.second) missing.push_back(&entry);
  }
  if (missing.empty()) return covered;
  workers_.for_each(std::ssize(missing),
                    [&](int64_t index, int) { missing[index]->second = deltas_->load(missing[index]->first); });
  return covered;
}

void Loader::rest() {
  pending_.clear();
  loaded_deltas_.clear();
  packers_.clear();
  queued_bytes_ = loaded_bytes_ = 0;
}

double Loader::progress() const {
  return queued_bytes_ == 0 ? 1 : static_cast<double>(loaded_bytes_) / static_cast<double>(queued_bytes_);
}

}  // namespace sfumato::weights
