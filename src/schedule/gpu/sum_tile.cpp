#include "schedule/gpu/sum_tile.h"

namespace sfumato::schedule::gpu {

TileShape::TileShape(const Problem& problem, Tiling given, bool feeds_product)
    : atom(problem.target.atom_for(problem.anchor().attributes.factors)),
      tiling(given),
      element(atom ? atom->factors : DType::F32),
      // To pass from one product to the next in registers, columns must stay as the atom has them.
      lanes(atom && atom->known_layout && feeds_product ? 2 : 4) {}

int64_t TileShape::reading_bytes() const {
  if (!atom || atom->known_layout) return 0;
  return SharedTile::bytes(DType::F32, tiling.down * atom->rows, columns());
}

int64_t TileShape::feeding_bytes() const {
  return atom && atom->known_layout ? 0 : SharedTile::bytes(element, rows(), columns());
}

std::unique_ptr<SumTile> SumTile::declare(Emitter& emitter, const TileShape& shape) {
  return shape.atom ? declare_fragment_sums(emitter, shape) : declare_thread_sums(emitter, shape);
}

SumTile::SumTile(Emitter& emitter, const TileShape& shape)
    : emitter_(emitter),
      shape_(shape),
      down_(emitter.thread() / (shape.unit_threads() * shape.tiling.across)),
      across_(emitter.thread() / shape.unit_threads() % shape.tiling.across),
      lane_(emitter.thread() % shape.unit_threads()) {}

// Units take turns, down the rows and across the runs, so that neighbours touch neighbouring memory.
Value SumTile::row(int index) const {
  const int teams = shape_.unit_threads() / shape_.run_threads();
  const int turns = shape_.unit_rows() / teams;
  const Value first = down_ * shape_.unit_rows() + lane_ / shape_.run_threads();
  return first + (index / turns * shape_.tiling.down * shape_.unit_rows() + index % turns * teams);
}

Value SumTile::column(int run) const {
  const Value first = across_ * shape_.run_columns() + lane_ % shape_.run_threads() * shape_.lanes;
  return first + run * shape_.tiling.across * shape_.run_columns();
}

void SumTile::set_left(const SumTile& from, const Held& held) {
  left_.emplace(emitter_, "fed", shape_.element, from.shape_.rows(), from.shape_.columns());
  for (int index = 0; index < std::ssize(held); ++index) {
    for (int run = 0; run < std::ssize(held[index]); ++run) {
      left_->at(from.row(index), from.column(run)).store(held[index][run]);
    }
  }
}

SumTile::Held SumTile::read() {
  Held held;
  read_rows([&](int, std::span<const Value> vectors) { held.emplace_back(vectors.begin(), vectors.end()); });
  return held;
}

}  // namespace sfumato::schedule::gpu
