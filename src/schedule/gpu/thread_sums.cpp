// The atom that every GPU has: each thread multiplies and adds by itself.

#include "schedule/gpu/sum_tile.h"

namespace sfumato::schedule::gpu {
namespace {

constexpr int kLanes = 4;

class ThreadSums final : public SumTile {
 public:
  ThreadSums(Emitter& emitter, const TileShape& shape) : SumTile(emitter, shape), sums_(shape.tiling.rows) {
    for (std::vector<Variable>& vectors : sums_) {
      for (int run = 0; run < shape.tiling.runs; ++run) vectors.emplace_back(emitter.constant(0, kLanes));
    }
  }

  // Neighbouring threads read neighbouring lines, which lie in different banks.
  Value column_in_line(Value line) const override {
    const int across = shape_.tiling.across;
    return line / (kLanes * across) * (kLanes * across) + line % across * kLanes + line / across % kLanes;
  }

  void add_product(const SharedTile& left, const SharedTile& right, Lines lines) override {
    emitter_.loop(0, left.columns, kLanes, [&](Value depth) {
      std::vector<Block> blocks;
      blocks.reserve(shape_.tiling.runs);
      for (int run = 0; run < shape_.tiling.runs; ++run) blocks.push_back(load_block(right, lines, depth, run));
      for (int index = 0; index < shape_.tiling.rows; ++index) {
        const Value factors = left.at(row(index), depth).load(kLanes);
        for (int run = 0; run < shape_.tiling.runs; ++run) {
          Value sum = sums_[index][run].get();
          for (int k = 0; k < kLanes; ++k) sum = multiply_add(extract(factors, k), blocks[run][k], sum);
          sums_[index][run].set(sum);
        }
      }
    });
  }

  void scale(std::span<const Value> factors) override {
    for (size_t index = 0; index < sums_.size(); ++index) {
      for (const Variable& sum : sums_[index]) sum.set(sum.get() * factors[index]);
    }
  }

  void read_rows(const RowReader& reader) override {
    for (int index = 0; index < std::ssize(sums_); ++index) {
      std::vector<Value> vectors;
      for (const Variable& sum : sums_[index]) vectors.push_back(sum.get());
      reader(index, vectors);
    }
  }

 private:
  /// Four rows of a run of the right factor.
  using Block = std::array<Value, kLanes>;

  Block load_block(const SharedTile& right, Lines lines, Value depth, int run) const {
    Block loaded;
    for (int i = 0; i < kLanes; ++i) {
      const Address at = lines == Lines::AreRows ? right.at(depth + i, column(run))
                                                 : right.at(across_ + (run * kLanes + i) * shape_.tiling.across, depth);
      loaded[i] = at.load(kLanes);
    }
    if (lines == Lines::AreRows) return loaded;
    Block transposed;
    for (int k = 0; k < kLanes; ++k) {
      Block lanes;
      for (int i = 0; i < kLanes; ++i) lanes[i] = extract(loaded[i], k);
      transposed[k] = join(lanes);
    }
    return transposed;
  }

  std::vector<std::vector<Variable>> sums_;
};

}  // namespace

std::unique_ptr<SumTile> declare_thread_sums(Emitter& emitter, const TileShape& shape) {
  return std::make_unique<ThreadSums>(emitter, shape);
}

}  // namespace sfumato::schedule::gpu
