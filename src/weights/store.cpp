#include "weights/store.h"

#include <algorithm>
#include <set>

namespace sfumato::weights {
namespace {

/// A piece stays in a core's cache from the file to the device.
constexpr int64_t kPieceBytes = 256 << 10;
/// What each worker loads before the host gets control back.
constexpr uint64_t kTurnBytes = 16 << 20;

}  // namespace

uint64_t Store::missing_bytes(std::span<const WeightRecipe> recipes) const {
  uint64_t bytes = 0;
  for (const WeightRecipe& recipe : std::set(recipes.begin(), recipes.end())) {
    if (!placed_.contains(recipe)) bytes += room_for(recipe);
  }
  return bytes;
}

uint64_t Store::room_for(const WeightRecipe& recipe) const {
  return round_up(recipe.bytes(), device_.target().buffer_alignment);
}

std::vector<runtime::BufferView> Store::request(std::span<const WeightRecipe> recipes) {
  uint64_t missing = missing_bytes(recipes);
  runtime::BufferView free;
  std::vector<runtime::BufferView> views;
  views.reserve(recipes.size());
  for (const WeightRecipe& recipe : recipes) {
    if (!placed_.contains(recipe)) {
      const uint64_t room = room_for(recipe);
      if (free.size < room) {
        buffers_.push_back(device_.allocate(std::max(room, std::min(missing, device_.target().max_buffer_bytes))));
        free = runtime::BufferView::of(*buffers_.back());
      }
      const auto& [kept, view] = *placed_.emplace(recipe, free.part(0, recipe.bytes())).first;
      queue_pieces(kept, view);
      free = free.part(room, free.size - room);
      missing -= room;
    }
    views.push_back(placed_.at(recipe));
  }
  return views;
}

void Store::queue_pieces(const WeightRecipe& recipe, runtime::BufferView to) {
  const int64_t row_bytes = recipe.columns * size_of(recipe.dtype);
  const int64_t step = round_up(ceil_div(kPieceBytes, row_bytes), std::max<int64_t>(recipe.panel, 1));
  for (int64_t row = 0; row < recipe.padded_rows(); row += step) {
    const int64_t rows = std::min(step, recipe.padded_rows() - row);
    pending_.push_back({&recipe, row, rows, to.part(row * row_bytes, rows * row_bytes)});
  }
  requested_bytes_ += to.size;
}

bool Store::advance() {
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
  if (pending_.empty()) packers_.clear();
  return pending_.empty();
}

double Store::progress() const {
  return requested_bytes_ == 0 ? 1 : static_cast<double>(loaded_bytes_) / static_cast<double>(requested_bytes_);
}

}  // namespace sfumato::weights
