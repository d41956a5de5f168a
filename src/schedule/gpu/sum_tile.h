#pragma once

#include <memory>
#include <span>

#include "schedule/gpu/shared_tile.h"

namespace sfumato::schedule::gpu {

/// What a tiling comes to on a target. Whatever the atom, a thread sees a few rows of the tile, and the same few
/// vectors of each. A *team* of adjacent threads shares those rows.
struct TileShape {
  /// If `feeds_product`, the sums will be the left factor of another product.
  TileShape(const Problem& problem, Tiling given, bool feeds_product);

  std::optional<MatrixAtom> atom;
  Tiling tiling;
  /// Of the factors, in shared memory.
  DType element;
  /// In one of a thread's vectors.
  int lanes;

  int unit_threads() const { return atom ? atom->threads : 1; }
  int unit_rows() const { return atom ? atom->rows : 1; }
  /// The threads that share a run of columns.
  int run_threads() const { return atom ? 4 : 1; }
  int run_columns() const { return run_threads() * lanes; }
  int depth_step() const { return atom ? atom->depth : 4; }

  int threads() const { return tiling.down * tiling.across * unit_threads(); }
  int rows() const { return tiling.down * tiling.rows * unit_rows(); }
  int columns() const { return tiling.across * tiling.runs * run_columns(); }
  int team() const { return run_threads() * (atom ? 1 : tiling.across); }
  int rows_in_thread() const { return tiling.rows * unit_rows() * run_threads() / unit_threads(); }
  int sums_in_thread() const { return rows_in_thread() * tiling.runs * lanes; }

  kernel::Group group() const { return {threads(), atom}; }
  /// The shared memory that sums pass through to be read, and to become a left factor.
  int64_t reading_bytes() const;
  int64_t feeding_bytes() const;
};

/// Which way a right factor lies in shared memory.
enum class Lines : uint8_t { AreColumns, AreRows };

/// A tile of f32 sums in the registers of a task's threads, starting at zero. This is all that matmul and attention
/// know of the atom. Every function that emits code is collective.
class SumTile {
 public:
  /// A thread's vectors, by row and run.
  using Held = std::vector<std::vector<Value>>;

  static std::unique_ptr<SumTile> declare(Emitter& emitter, const TileShape& shape);
  virtual ~SumTile() = default;

  /// Where in the tile the thread's rows and vectors are.
  Value row(int index) const;
  Value column(int run) const;
  /// Which column to put in each line of a right factor whose lines are columns. Shuffling them there is free, and
  /// gives each thread adjacent columns.
  virtual Value column_in_line(Value line) const { return line; }

  /// Adds the product of two tiles, over the whole of `left`'s width.
  virtual void add_product(const SharedTile& left, const SharedTile& right, Lines lines) = 0;
  /// Takes what each thread holds of a tile of shape `from` as a left factor. A barrier must come before and after.
  virtual void set_left(const SumTile& from, const Held& held);
  /// Adds the product of that and a tile whose lines are rows.
  virtual void add_product(const SharedTile& right) { add_product(*left_, right, Lines::AreRows); }
  /// Multiplies each of the thread's rows by a scalar.
  virtual void scale(std::span<const Value> factors) = 0;

  using RowReader = std::function<void(int index, std::span<const Value> vectors)>;
  virtual void read_rows(const RowReader& reader) = 0;
  Held read();

 protected:
  SumTile(Emitter& emitter, const TileShape& shape);

  Emitter& emitter_;
  const TileShape shape_;
  /// Which unit the thread is in, and which of the unit's threads it is.
  const Value down_, across_, lane_;

 private:
  std::optional<SharedTile> left_;
};

// One for each kind of atom.
std::unique_ptr<SumTile> declare_thread_sums(Emitter& emitter, const TileShape& shape);
std::unique_ptr<SumTile> declare_fragment_sums(Emitter& emitter, const TileShape& shape);

}  // namespace sfumato::schedule::gpu
