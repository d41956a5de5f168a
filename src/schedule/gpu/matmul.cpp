#include "schedule/gpu/matmul.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "schedule/gpu/elementwise.h"
#include "schedule/gpu/teams.h"

namespace sfumato::schedule::gpu {
namespace {

using kernel::Space;

std::string name_of(const Problem& problem) {
  const Shape& filter = problem.anchor_operand(1).shape;
  const std::string kind = filter.height == 1 ? "linear" : fmt::format("conv{0}x{0}", filter.height);
  return fmt::format("{}_{}_to_{}", kind, filter.channels, filter.batch);
}

/// The kernel that multiplies. If the sum is split it writes raw parts to the workspace, and otherwise the root.
class Product {
 public:
  Product(const Problem& problem, const TiledMatmul& schedule)
      : problem_(problem),
        filter_(problem.anchor_operand(1).shape),
        shape_(tile_of(problem, schedule)),
        stages_(schedule.stages),
        is_split_(schedule.splits > 1),
        windows_(is_split_ ? std::vector<int64_t>{0} : windows_of(problem)),
        channels_((is_split_ ? problem.anchor() : problem.root()).shape.channels),
        tile_channels_(shape_.columns() / std::ssize(windows_)),
        extent_(extent_of_sum(problem)),
        depth_(round_up(schedule.depth, shape_.depth_step())),
        slabs_(ceil_div(extent_, depth_)),
        slabs_in_part_(ceil_div(slabs_, schedule.splits)),
        emitter_(problem, name_of(problem), shape_.group()),
        left_(emitter_, "left", shape_.element, shape_.rows(), depth_, stages_),
        right_(emitter_, "right", shape_.element, shape_.columns(), depth_, stages_),
        sums_(SumTile::declare(emitter_, shape_)),
        pixels_(emitter_.size("pixels", problem.pixels())) {}

  int64_t parts() const { return ceil_div(slabs_, slabs_in_part_); }

  Lowering lower() {
    // Tasks that run together share their pixels, and so find them in the cache.
    const int64_t tiles_across = ceil_div(channels_, tile_channels_);
    const int64_t tiles_down = ceil_div(problem_.pixels(), shape_.rows());
    const Term across = emitter_.from_outputs("tiles_across", tiles_across);
    first_channel_ = emitter_.task() % across * tile_channels_;
    Value down = emitter_.task() / across;
    if (is_split_) {
      const Value count = emitter_.size("tiles_down", tiles_down);
      part_ = down / count;
      down = down - part_ * count;
    }
    first_row_ = down * shape_.rows();

    if (is_split_) {
      const Value count = emitter_.size("slabs_in_part", slabs_in_part_);
      sum(part_ * count, min(count, slabs_ - part_ * count));
    } else {
      sum(emitter_.index(0), emitter_.index(emitter_.from_inputs("slabs", slabs_)));
    }
    store();
    return emitter_.lowering(parts() * tiles_down * tiles_across, problem_.multiply_adds());
  }

 private:
  // While one slab is multiplied, the next `stages_ - 1` are on their way.
  void sum(Value first_slab, Value slabs) {
    const int ahead = stages_ - 1;
    const auto request = [&](Value turn) {
      emitter_.when(ahead > 0 ? std::optional(turn < slabs) : std::nullopt,
                    [&] { fill_slab(first_slab + turn, turn % stages_); });
      emitter_.commit_copies();
    };
    emitter_.loop(ahead, request);
    emitter_.loop(slabs, [&](Value turn) {
      if (ahead == 0) request(turn);
      emitter_.await_copies(std::max(ahead - 1, 0));
      // This both shows every thread the slab, and frees the stage that was multiplied last.
      emitter_.barrier();
      if (ahead > 0) request(turn + ahead);
      sums_->add_product(left_.stage(turn % stages_), right_.stage(turn % stages_), Lines::AreColumns);
      if (ahead == 0) emitter_.barrier();
    });
  }

  // Rows and columns past the edge repeat the last one. Their sums are never stored.
  void fill_slab(Value slab, Value stage) {
    const std::vector<graph::NodeId>& operands = problem_.anchor().operands;
    const auto within_extent = [&](Value k) -> std::optional<Value> {
      if (problem_.fixed_filter().with_batch(1).elements() % depth_ == 0) return std::nullopt;
      return k < emitter_.from_inputs("extent", extent_);
    };
    fill(emitter_, left_.stage(stage), operands[0], filter_.channels, [&](Value row, Value column) {
      Source source = input_for(pixel_in_region(emitter_, min(first_row_ + row, pixels_ - 1)), slab, column);
      source.inside = both(source.inside, within_extent(slab * depth_ + column));
      return source;
    });
    fill(emitter_, right_.stage(stage), operands[1], filter_.channels, [&](Value line, Value column) {
      const Value k = slab * depth_ + column;
      return Source{
          {output_for(sums_->column_in_line(line)), emitter_.index(0), emitter_.index(0)}, k, within_extent(k)};
    });
  }

  Source input_for(const Pixel& pixel, Value slab, Value column) {
    const Value k = slab * depth_ + column;
    if (problem_.anchor().op == graph::Op::Linear) return {pixel, k};
    // Where slabs do not straddle taps, all threads can share the divisions.
    const bool is_whole = filter_.channels % depth_ == 0;
    const Value tap = is_whole ? slab / (filter_.channels / depth_) : k / filter_.channels;
    const graph::Attributes& conv = problem_.anchor().attributes;
    const Value y = pixel.y * conv.stride - conv.padding + tap / filter_.width;
    const Value x = pixel.x * conv.stride - conv.padding + tap % filter_.width;
    const Pixel source{pixel.image, y, x};
    return {source, k - tap * filter_.channels,
            emitter_.plane("in", problem_.anchor_operand(0).shape).contains(source)};
  }

  bool may_overhang() const {
    return (problem_.factor() == Factor::Down ? kRankStep : channels_) % tile_channels_ != 0;
  }
  Term channels_less(int count) {
    return emitter_.from_outputs(fmt::format("channels_less_{}", count), channels_ - count);
  }

  /// The tile's columns are the same channels of each window in turn.
  Value output_for(Value column) {
    Value channel = first_channel_ + (windows_.size() > 1 ? column % tile_channels_ : column);
    if (may_overhang()) channel = min(channel, channels_less(1));
    Value window = emitter_.index(windows_[0]);
    for (int64_t index = 1; index < std::ssize(windows_); ++index) {
      window = select(column < index * tile_channels_, window, windows_[index]);
    }
    return channel + window;
  }

  /// What a thread has for one row of the tile: results, and the condition on which each is inside the channels.
  struct Row {
    Value is_inside;
    std::vector<std::pair<Emitter::Result, std::optional<Value>>> results;
  };

  // Only the stores are under a branch, so the loads for several rows overlap, and share their bias and divisions.
  void store() {
    constexpr size_t kRowsAtOnce = 4;  // More would spill.
    const Address workspace = is_split_ ? emitter_.workspace(Space::Output) : Address{};
    std::vector<Row> rows;
    sums_->read_rows([&](int index, std::span<const Value> vectors) {
      rows.push_back(compute_row(first_row_ + sums_->row(index), vectors, workspace));
      if (rows.size() < kRowsAtOnce && index + 1 < shape_.rows_in_thread()) return;
      for (const Row& row : std::exchange(rows, {})) {
        emitter_.when(row.is_inside, [&] {
          for (const auto& [result, is_inside] : row.results) {
            emitter_.when(is_inside, [&] { result.to.store(result.value); });
          }
        });
      }
    });
  }

  Row compute_row(Value wanted, std::span<const Value> vectors, const Address& workspace) {
    const int lanes =
        is_split_ ? std::gcd(shape_.lanes, channels_) : emitter_.lanes_for(problem_.fusion.root, channels_);
    const int runs = shape_.tiling.runs / std::ssize(windows_);
    const Value index = min(wanted, pixels_ - 1);
    const Pixel pixel = pixel_in_region(emitter_, index);
    Row row{wanted < pixels_};
    for (int first = 0; first < runs * shape_.lanes; first += lanes) {
      const int run = first / shape_.lanes;
      const int lane = first % shape_.lanes;
      Value channel = first_channel_ + sums_->column(run) + lane;
      const std::optional<Value> is_inside = may_overhang() ? std::optional(channel < channels_less(0)) : std::nullopt;
      if (is_inside) channel = min(channel, channels_less(lanes));
      const auto sums_in = [&](int64_t window) {
        return extract(vectors[(std::ranges::find(windows_, window) - windows_.begin()) * runs + run], lane, lanes);
      };
      const Emitter::Result result =
          is_split_ ? Emitter::Result{workspace + (part_ * pixels_ + index) * channels_ + channel, sums_in(0)}
                    : emitter_.compute(pixel, {channel, lanes}, sums_in);
      row.results.emplace_back(result, is_inside);
    }
    return row;
  }

  const Problem& problem_;
  const Shape filter_;
  const TileShape shape_;
  const int stages_;
  const bool is_split_;
  const std::vector<int64_t> windows_;
  /// That are stored: in all, and from one tile.
  const int64_t channels_;
  const int64_t tile_channels_;
  /// Of the sum: in all, and in one slab.
  const int64_t extent_;
  const int64_t depth_;
  const int64_t slabs_;
  const int64_t slabs_in_part_;

  Emitter emitter_;
  const SharedTile left_;
  const SharedTile right_;
  const std::unique_ptr<SumTile> sums_;
  const Value pixels_;
  Value first_row_, first_channel_, part_;
};

/// Adds up the parts, always in the same order, and computes the rest of the fusion.
void add_gathering_of_parts(const Problem& problem, int64_t parts, Lowering& lowering) {
  const int64_t channels = problem.anchor().shape.channels;
  Emitter emitter(problem, name_of(problem) + "_parts", kernel::Group{kUsualThreads});
  const Address workspace = emitter.workspace(Space::Input);
  const Value part_size = emitter.size("part_size", problem.pixels() * channels);
  const int lanes = emitter.lanes_for(problem.fusion.root, problem.root().shape.channels);
  const int64_t tasks = emit_by_vector(emitter, lanes, [&](Value index, const Pixel&, Channels at) {
    const Variable sum(emitter.constant(0, at.lanes));
    emitter.loop(emitter.size("parts", parts), [&](Value part) {
      const Value added = (workspace + index * channels + at.first + part * part_size).load(at.lanes);
      sum.set(sum.get() + added);
    });
    return sum.get();
  });
  lowering.launches.emplace_back(emitter.add_to(lowering)).tasks = tasks;
  lowering.workspace_bytes = parts * problem.pixels() * channels * sizeof(float);
}

}  // namespace

int64_t extent_of_sum(const Problem& problem) { return problem.anchor_operand(1).shape.with_batch(1).elements(); }

TileShape tile_of(const Problem& problem, const TiledMatmul& schedule) {
  Tiling tiling = schedule.tiling;
  tiling.runs *= std::ssize(windows_of(problem));
  return {problem, tiling, false};
}

bool fits(const Problem& problem, const TiledMatmul& schedule) {
  const TileShape shape = tile_of(problem, schedule);
  const int64_t depth = round_up(schedule.depth, shape.depth_step());
  const int64_t slab_bytes = SharedTile::bytes(shape.element, shape.rows() + shape.columns(), depth);
  return shape.threads() <= problem.target.max_threads &&
         schedule.stages * slab_bytes + shape.reading_bytes() <= problem.target.shared_bytes;
}

Lowering lower_matmul(const Problem& problem, const TiledMatmul& schedule) {
  Product product(problem, schedule);
  Lowering lowering = product.lower();
  if (schedule.splits > 1) add_gathering_of_parts(problem, product.parts(), lowering);
  return lowering;
}

}  // namespace sfumato::schedule::gpu
