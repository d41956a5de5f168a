// The atoms of matrix units: a subgroup holds a grid of fragments.

#include "schedule/gpu/sum_tile.h"

namespace sfumato::schedule::gpu {
namespace {

using kernel::Scalar;

class FragmentSums : public SumTile {
 public:
  FragmentSums(Emitter& emitter, const TileShape& shape)
      : SumTile(emitter, shape),
        atom_(*shape.atom),
        atoms_in_run_(shape.run_columns() / atom_.columns),
        sums_(shape.tiling.rows) {
    for (std::vector<Variable>& fragments : sums_) {
      for (int index = 0; index < shape.tiling.runs * atoms_in_run_; ++index)
        fragments.emplace_back(emitter.zero_sums());
    }
  }

  using SumTile::add_product;
  void add_product(const SharedTile& left, const SharedTile& right, Lines lines) override {
    for (int64_t depth = 0; depth < left.columns; depth += atom_.depth) {
      std::vector<Value> lefts;
      for (int index = 0; index < shape_.tiling.rows; ++index) {
        const Value first_row = (down_ + index * shape_.tiling.down) * atom_.rows;
        lefts.push_back(left.at(first_row, depth).load_fragment(Scalar::Left, left.stride));
      }
      add_step(lefts, right, lines, depth);
    }
  }

 protected:
  Value first_column(int fragment) const {
    return across_ * shape_.run_columns() + (fragment / atoms_in_run_ * shape_.tiling.across * shape_.run_columns() +
                                             fragment % atoms_in_run_ * atom_.columns);
  }

  void add_step(std::span<const Value> lefts, const SharedTile& right, Lines lines, int64_t depth) {
    for (int fragment = 0; fragment < std::ssize(sums_[0]); ++fragment) {
      const Value factor = lines == Lines::AreRows
                               ? right.at(depth, first_column(fragment)).load_fragment(Scalar::Right, right.stride)
                               : right.at(first_column(fragment), depth).load_transposed(right.stride);
      for (size_t index = 0; index < sums_.size(); ++index) {
        const Variable& sum = sums_[index][fragment];
        sum.set(matrix_multiply_add(lefts[index], factor, sum.get()));
      }
    }
  }

  const MatrixAtom atom_;
  const int atoms_in_run_;
  std::vector<std::vector<Variable>> sums_;
};

/// Sums never leave the registers: a thread has a pair from each of two rows of every fragment.
class KnownSums final : public FragmentSums {
 public:
  using FragmentSums::add_product;
  using FragmentSums::FragmentSums;

  // The pairs that a thread has from a run's two fragments become four adjacent columns.
  Value column_in_line(Value line) const override {
    if (atoms_in_run_ == 1) return line;
    return line / 16 * 16 + line % 8 / 2 * 4 + line / 8 % 2 * 2 + line % 2;
  }

  void set_left(const SumTile& /*from*/, const Held& held) override {
    lefts_.assign(held[0].size() / 2, {});
    for (size_t step = 0; step < lefts_.size(); ++step) {
      for (size_t upper = 0; upper < held.size(); upper += 2) {
        const Value first = join(held[upper][2 * step], held[upper + 1][2 * step]);
        const Value last = join(held[upper][2 * step + 1], held[upper + 1][2 * step + 1]);
        lefts_[step].push_back(pack_left(first, last));
      }
    }
  }

  void add_product(const SharedTile& right) override {
    for (int step = 0; step < std::ssize(lefts_); ++step)
      add_step(lefts_[step], right, Lines::AreRows, step * atom_.depth);
  }

  void scale(std::span<const Value> factors) override {
    for (size_t index = 0; index < sums_.size(); ++index) {
      const Value upper = splat(factors[2 * index], 2);
      const Value by_lane = join(upper, splat(factors[2 * index + 1], 2));
      for (const Variable& sum : sums_[index]) sum.set(pack_sums(unpack(sum.get()) * by_lane));
    }
  }

  void read_rows(const RowReader& reader) override {
    for (int index = 0; index < std::ssize(sums_); ++index) {
      std::vector<Value> fragments;
      for (const Variable& sum : sums_[index]) fragments.push_back(unpack(sum.get()));
      for (const int half : {0, 1}) {
        std::vector<Value> vectors;
        for (size_t first = 0; first < fragments.size(); first += atoms_in_run_) {
          const Value pair = extract(fragments[first], 2 * half, 2);
          vectors.push_back(atoms_in_run_ == 1 ? pair : join(pair, extract(fragments[first + 1], 2 * half, 2)));
        }
        reader(2 * index + half, vectors);
      }
    }
  }

 private:
  /// By step in depth, then down.
  std::vector<std::vector<Value>> lefts_;
};

/// Sums are read through shared memory, a row of fragments at a time. They cannot be scaled where they are, so a tile
/// that is scaled keeps what it has summed so far in ordinary registers.
class OpaqueSums final : public FragmentSums {
 public:
  OpaqueSums(Emitter& emitter, const TileShape& shape)
      : FragmentSums(emitter, shape),
        window_(emitter, "sums", DType::F32, shape.tiling.down * atom_.rows, shape.columns()),
        earlier_(shape.rows_in_thread()) {
    // Where nothing is scaled these go unused, and the simplifier removes them.
    for (std::vector<Variable>& vectors : earlier_) {
      for (int run = 0; run < shape.tiling.runs; ++run) vectors.emplace_back(emitter.constant(0, shape.lanes));
    }
  }

  void scale(std::span<const Value> factors) override {
    is_scaled_ = true;
    read_rows([&](int index, std::span<const Value> vectors) {
      for (size_t run = 0; run < vectors.size(); ++run) earlier_[index][run].set(vectors[run] * factors[index]);
    });
    for (const std::vector<Variable>& fragments : sums_) {
      for (const Variable& sum : fragments) sum.set(emitter_.zero_sums());
    }
  }

  void read_rows(const RowReader& reader) override {
    const int turns = shape_.rows_in_thread() / shape_.tiling.rows;
    for (int strip = 0; strip < std::ssize(sums_); ++strip) {
      emitter_.barrier();
      for (int fragment = 0; fragment < std::ssize(sums_[strip]); ++fragment) {
        const Value sums = sums_[strip][fragment].get();
        window_.at(down_ * atom_.rows, first_column(fragment)).store_fragment(sums, window_.stride);
      }
      emitter_.barrier();
      for (int turn = 0; turn < turns; ++turn) {
        const int index = strip * turns + turn;
        std::vector<Value> vectors;
        for (int run = 0; run < shape_.tiling.runs; ++run) {
          const Value latest = window_.at(row(turn), column(run)).load(shape_.lanes);
          vectors.push_back(is_scaled_ ? latest + earlier_[index][run].get() : latest);
        }
        reader(index, vectors);
      }
    }
  }

 private:
  const SharedTile window_;
  std::vector<std::vector<Variable>> earlier_;
  bool is_scaled_ = false;
};

}  // namespace

std::unique_ptr<SumTile> declare_fragment_sums(Emitter& emitter, const TileShape& shape) {
  if (shape.atom->known_layout) return std::make_unique<KnownSums>(emitter, shape);
  return std::make_unique<OpaqueSums>(emitter, shape);
}

}  // namespace sfumato::schedule::gpu
