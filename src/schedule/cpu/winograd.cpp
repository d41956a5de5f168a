#include "schedule/cpu/winograd.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "schedule/cpu/register_tile.h"
#include "schedule/cpu/winograd_transform.h"
#include "schedule/quantised_weight.h"

namespace sfumato::schedule::cpu {

using graph::NodeId;

namespace {

/// The constants that the two kernels agree on, and how this size is cut into rounds and tasks.
struct Plan {
  Plan(const Problem& problem, const Winograd& schedule)
      : transform(schedule.tile),
        tile(schedule.tile),
        side(tile + 2),
        points(side * side),
        rows(schedule.rows),
        most_block(schedule.row_tiles * rows),
        inputs(problem.anchor_operand(1).shape.channels),
        depth(largest_divisor(inputs, schedule.depth)),
        panel(problem.anchor_operand(1).recipe.panel),
        out(problem.anchor().shape),
        panels(ceil_div(out.channels, panel)),
        grid{out.batch, ceil_div(out.height, tile), ceil_div(out.width, tile)} {
    const int64_t workers = problem.target.workers;
    const int64_t blocks = ceil_div(grid.pixels(), most_block);
    block = round_up(ceil_div(grid.pixels(), blocks), rows);
    // A round outgrows the cache if it must, to give every worker a few tasks or to bound the length of a program.
    constexpr int64_t kMostRounds = 512;
    const int64_t fitting = schedule.round_bytes / (points * block * inputs * int64_t{sizeof(float)});
    const int64_t most = std::max({fitting, ceil_div(4 * workers, panels), ceil_div(blocks, kMostRounds)});
    round_blocks = ceil_div(blocks, ceil_div(blocks, most));
    // With whole blocks to itself, a worker multiplies what it has just transformed.
    if (round_blocks > workers) round_blocks = std::min(round_up(round_blocks, workers), blocks);
  }

  /// The workspace is [block][slab][point][tile][depth], which is the order in which it is read. A spare line after
  /// each point keeps the points of one tile out of each other's cache sets.
  template <typename Number>
  Number point_stride(Number block_tiles) const {
    return block_tiles * depth + kLine;
  }
  int64_t slabs() const { return inputs / depth; }

  WinogradTransform transform;
  int tile, side, points, rows;
  int64_t most_block, inputs, depth, panel;
  Shape out;
  int64_t panels;
  /// Has a pixel for each tile.
  Shape grid;
  int64_t block = 0;
  int64_t round_blocks = 0;
};

/// What both kernels know of the round that they are in.
struct Round {
  Round(Emitter& emitter, const Plan& plan)
      : grid(emitter.plane("grid", plan.grid)),
        first_tile(emitter.size("first_tile", 0)),
        tiles(emitter.size("tiles", 0)),
        block(emitter.size("block", plan.block)),
        point_stride(plan.point_stride(block)) {}

  Plane grid;
  Value first_tile, tiles, block, point_stride;
};

/// Tiles in one task of the input kernel.
constexpr int64_t kRun = 8;

void emit_input_kernel(Emitter& emitter, const Problem& problem, const Plan& plan) {
  const NodeId input = problem.anchor().operands[0];
  const int64_t padding = problem.anchor().attributes.padding;
  const int lanes = emitter.lanes_for(input, plan.depth);
  const Round round(emitter, plan);
  const Plane plane = emitter.plane("in", problem.graph[input].shape);
  const Address workspace = emitter.workspace(kernel::Space::Output);

  // A ring of pixel columns. The next tile in a row finds two of its columns there already.
  const int64_t columns = std::bit_ceil(static_cast<unsigned>(plan.side));
  const int64_t pixel_stride = spread(plan.inputs);
  const Address ring = emitter.scratch("ring", columns * plan.side * pixel_stride);
  const auto in_ring = [&](Term y, Value x) { return ring + (x % columns * plan.side + y) * pixel_stride; };

  // Register tiles need no edge, because the last tile is repeated to fill them.
  const Value first = emitter.task() * kRun;
  const Value end = min(first + kRun, (round.tiles + (plan.rows - 1)) / plan.rows * plan.rows);
  emitter.loop(first, end, 1, [&](Value index) {
    const Pixel tile = round.grid.at(round.first_tile + min(index, round.tiles - 1));
    const Value left = tile.x * plan.tile;
    const Value known = select((first < index) & (0 < tile.x), 2, 0);
    emitter.loop(plan.side, [&](Value y) {
      emitter.loop(left + known, left + plan.side, 1, [&](Value x) {
        const Pixel source{tile.image, tile.y * plan.tile + y - padding, x - padding};
        emitter.stage(input, source, plane.contains(source), {emitter.index(0), lanes}, plan.inputs, in_ring(y, x));
      });
    });
    emitter.loop(0, plan.inputs, lanes, [&](Value channel) {
      const Value slab = index / round.block * plan.slabs() + channel / plan.depth;
      const Address to =
          workspace + slab * plan.points * round.point_stride + index % round.block * plan.depth + channel % plan.depth;
      emit_transform(
          plan.transform.input, [&](int y, int x) { return (in_ring(y, left + x) + channel).load(lanes); },
          [&](int y, int x, Value value) { (to + round.point_stride * (y * plan.side + x)).store(value); });
    });
  });
}

class ProductKernel {
 public:
  ProductKernel(Emitter& emitter, const Problem& problem, const Plan& plan)
      : emitter_(emitter),
        problem_(problem),
        plan_(plan),
        lanes_(problem.target.lanes),
        round_(emitter, plan),
        plane_(emitter.plane("out", plan.out)),
        filter_stride_(plan.depth * plan.panel + kLine),
        sum_stride_(plan.most_block * plan.panel + kLine),
        filters_(emitter.scratch("filters", plan.points * filter_stride_)),
        sums_(emitter.scratch("sums", plan.points * sum_stride_)),
        block_(emitter.task() / emitter.from_outputs("panels", plan.panels)),
        panel_(emitter.task() % emitter.from_outputs("panels", plan.panels)),
        tiles_(min(round_.block, round_.tiles - block_ * round_.block)) {}

  void emit() {
    const Address workspace = emitter_.workspace(kernel::Space::Input);
    emitter_.loop(plan_.slabs(), [&](Value slab) {
      transform_filters(slab);
      emitter_.loop(plan_.points, [&](Value point) {
        prefetch_weights(slab + 1, point);
        const Matrix inputs{workspace + ((block_ * plan_.slabs() + slab) * plan_.points + point) * round_.point_stride,
                            plan_.depth};
        emitter_.loop(0, tiles_, plan_.rows, [&](Value row) {
          emitter_.when(plan_.slabs() - 2 < slab, [&] { prefetch_result(point, row); });
          const RegisterTile tile(emitter_, plan_.rows, plan_.panel / lanes_, lanes_);
          const Matrix sums = Matrix{sums_ + point * sum_stride_, plan_.panel}.from(row, 0);
          emitter_.when(0 < slab, [&] { tile.load(sums); });
          tile.add_product(inputs.from(row, 0), {filters_ + point * filter_stride_, plan_.panel}, plan_.depth,
                           inputs.at(row + plan_.rows, 0), plan_.rows);
          tile.store(sums);
        });
      });
    });
    emitter_.loop(tiles_, [&](Value index) { store_tile(index); });
  }

 private:
  static constexpr int kTaps = 9;

  Address weights_of(Value slab) const {
    return emitter_.memory_of(problem_.anchor().operands[1]) +
           (panel_ * plan_.inputs + slab * plan_.depth) * (kTaps * plan_.panel);
  }

  std::optional<QuantisedWeight> blocks() const {
    const graph::Node& filter = problem_.anchor_operand(1);
    if (!is_quantised(filter.dtype)) return std::nullopt;
    return QuantisedWeight(emitter_.memory_of(problem_.anchor().operands[1]), filter.recipe);
  }

  /// The top left pixel of one of the task's tiles.
  Pixel corner_of(Value index) const {
    const Pixel tile = round_.grid.at(round_.first_tile + block_ * round_.block + index);
    return {tile.image, tile.y * plan_.tile, tile.x * plan_.tile};
  }

  void transform_filters(Value slab) const {
    const std::optional<QuantisedWeight> quantised = blocks();
    emitter_.loop(plan_.depth, [&](Value k) {
      emitter_.loop(0, plan_.panel, lanes_, [&](Value column) {
        const Address from = weights_of(slab) + k * (kTaps * plan_.panel) + column;
        const Address to = filters_ + k * plan_.panel + column;
        const auto load = [&](int y, int x) {
          const int tap = y * 3 + x;
          if (!quantised) return (from + tap * plan_.panel).load(lanes_);
          return quantised->load_line(panel_, (slab * plan_.depth + k) * kTaps + tap, column, lanes_);
        };
        emit_transform(plan_.transform.filter, load,
                       [&](int y, int x, Value value) { (to + (y * plan_.side + x) * filter_stride_).store(value); });
      });
    });
  }

  void prefetch_weights(Value slab, Value point) const {
    constexpr int64_t kLineBytes = kLine * int64_t{sizeof(float)};
    if (const std::optional<QuantisedWeight> quantised = blocks()) {
      const int64_t step = quantised->columns_in(kLineBytes);
      const int64_t share = round_up(ceil_div(plan_.depth * kTaps, plan_.points), step);
      const Value start = slab * (plan_.depth * kTaps);
      const Value first = start + point * share;
      return emitter_.loop(0, share, step, [&](Value offset) { quantised->prefetch_line(panel_, first + offset); });
    }
    const int64_t line = kLineBytes / size_of(problem_.anchor_operand(1).dtype);
    const int64_t share = round_up(ceil_div(plan_.depth * kTaps * plan_.panel, plan_.points), line);
    emitter_.loop(0, share, line, [&](Value offset) { (weights_of(slab) + point * share + offset).prefetch(); });
  }

  // A task stores only a panel's width of each pixel, a pattern that no hardware prefetcher follows. So during the
  // last slab, each register tile asks for a few of those pixels.
  void prefetch_result(Value point, Value row) const {
    const int64_t area = plan_.tile * plan_.tile;
    const int64_t share = ceil_div(area * plan_.rows, plan_.points);
    const Value row_tiles = (tiles_ + (plan_.rows - 1)) / plan_.rows;
    const Value first = (point * row_tiles + row / plan_.rows) * share;
    emitter_.loop(first, min(first + share, tiles_ * area), 1, [&](Value index) {
      const Pixel corner = corner_of(index / area);
      const Pixel pixel{corner.image, corner.y + index % area / plan_.tile, corner.x + index % plan_.tile};
      for (int64_t column = 0; column < plan_.panel; column += kLine) {
        emitter_.prefetch(problem_.fusion.root, pixel, panel_ * plan_.panel + column);
      }
    });
  }

  void store_tile(Value index) const {
    const Matrix pixels{emitter_.scratch("pixels", plan_.tile * plan_.tile * plan_.panel), plan_.panel};
    emitter_.loop(0, plan_.panel, lanes_, [&](Value column) {
      const Address from = sums_ + index * plan_.panel + column;
      emit_transform(
          plan_.transform.output,
          [&](int y, int x) { return (from + (y * plan_.side + x) * sum_stride_).load(lanes_); },
          [&](int y, int x, Value value) { pixels.at(y * plan_.tile + x, column).store(value); });
    });
    const Pixel corner = corner_of(index);
    const int lanes = emitter_.lanes_for(problem_.fusion.root, plan_.out.channels);
    const Value first = panel_ * plan_.panel;
    const Value columns = plan_.out.channels % plan_.panel == 0 ? emitter_.index(plan_.panel)
                                                                : kernel::min(plan_.panel, plan_.out.channels - first);
    emitter_.loop(kernel::min(plan_.tile, plane_.height - corner.y), [&](Value y) {
      emitter_.loop(kernel::min(plan_.tile, plane_.width - corner.x), [&](Value x) {
        emitter_.loop(0, columns, lanes, [&](Value column) {
          emitter_.store({corner.image, corner.y + y, corner.x + x}, {first + column, lanes},
                         [&](int64_t) { return pixels.at(y * plan_.tile + x, column).load(lanes); });
        });
      });
    });
  }

  Emitter& emitter_;
  const Problem& problem_;
  const Plan& plan_;
  const int lanes_;
  const Round round_;
  const Plane plane_;
  const int64_t filter_stride_;
  const int64_t sum_stride_;
  const Address filters_;
  const Address sums_;
  const Value block_, panel_, tiles_;
};

}  // namespace

bool suits_winograd(const graph::Graph& graph, NodeId id) {
  return graph[id].op == graph::Op::Conv && graph[id].attributes.stride == 1 && graph.operand(id, 1).shape.height == 3;
}

Lowering lower_winograd(const Problem& problem, const Winograd& schedule) {
  const Plan plan(problem, schedule);
  Emitter input(problem, fmt::format("winograd_input_{}", plan.inputs));
  emit_input_kernel(input, problem, plan);
  Emitter product(problem, fmt::format("winograd_{}x{}", plan.inputs, plan.out.channels));
  ProductKernel(product, problem, plan).emit();

  Lowering lowering;
  lowering.workspace_bytes =
      plan.round_blocks * plan.slabs() * plan.points * plan.point_stride(plan.block) * sizeof(float);
  Launch transforms = input.add_to(lowering);
  Launch products = product.add_to(lowering);
  const int64_t round = plan.round_blocks * plan.block;
  for (int64_t first = 0; first < plan.grid.pixels(); first += round) {
    const int64_t tiles = std::min(round, plan.grid.pixels() - first);
    const auto add = [&](const Emitter& emitter, Launch& launch) {
      emitter.set(launch, "first_tile", first);
      emitter.set(launch, "tiles", tiles);
      lowering.launches.push_back(launch);
    };
    transforms.tasks = ceil_div(round_up(tiles, plan.rows), kRun);
    add(input, transforms);
    products.tasks = ceil_div(tiles, plan.block) * plan.panels;
    products.multiply_adds = tiles * plan.points * plan.inputs * plan.out.channels;
    add(product, products);
  }
  return lowering;
}

}  // namespace sfumato::schedule::cpu
