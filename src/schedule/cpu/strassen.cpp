#include "schedule/cpu/strassen.h"

#include <fmt/core.h>

#include <array>

#include "schedule/cpu/product_task.h"

namespace sfumato::schedule::cpu {
namespace {

/// A quarter of a matrix, by its row and column, plus `sign` times another.
template <typename Number>
struct Quarters {
  std::array<Number, 2> first;
  Number sign;
  std::array<Number, 2> second;
};

/// The input's quarters times the filter's are added to the sums'.
struct Product {
  Quarters<int> input, filter, sums;
};

constexpr std::array<Product, 7> kProducts{{
    {{{0, 0}, +1, {1, 1}}, {{0, 0}, +1, {1, 1}}, {{0, 0}, +1, {1, 1}}},
    {{{1, 0}, +1, {1, 1}}, {{0, 0}, 0, {0, 0}}, {{1, 0}, -1, {1, 1}}},
    {{{1, 1}, 0, {1, 1}}, {{1, 0}, -1, {0, 0}}, {{0, 0}, +1, {1, 0}}},
    {{{0, 1}, -1, {1, 1}}, {{1, 0}, +1, {1, 1}}, {{0, 0}, 0, {0, 0}}},
    {{{0, 0}, +1, {0, 1}}, {{1, 1}, 0, {1, 1}}, {{0, 1}, -1, {0, 0}}},
    {{{0, 0}, 0, {0, 0}}, {{0, 1}, -1, {1, 1}}, {{0, 1}, +1, {1, 1}}},
    {{{1, 0}, -1, {0, 0}}, {{0, 0}, +1, {0, 1}}, {{1, 1}, 0, {1, 1}}},
}};
constexpr int64_t kSteps = kProducts.size();
constexpr int64_t kLongestStretch = 64;

/// The halves interleave. They are the even and odd pixels of an image, the even and odd slabs of channels, and the
/// even and odd strips. So what a value is mixed with, and hence its rounding, depends on neither tasks nor batch.
class StrassenTemplate {
 public:
  StrassenTemplate(const Problem& problem, const Strassen& schedule)
      : problem_(problem),
        tile_pairs_(schedule.rows),
        input_(problem.anchor().operands[0]),
        filter_(problem.anchor_operand(1).shape),
        out_(problem.root().shape),
        depth_(largest_divisor(filter_.channels / 2, schedule.depth)),
        steps_(filter_.channels / (2 * depth_) * kSteps),
        stretches_(depth_ / largest_divisor(depth_, kLongestStretch)),
        lanes_(problem.target.lanes),
        emitter_(problem, fmt::format("strassen_{}x{}", filter_.channels, filter_.batch)),
        task_(emitter_, {.all_rows = out_.batch * round_up(out_.height * out_.width, 2),
                         .tile_rows = 2 * tile_pairs_,
                         .strip_multiple = 2,
                         .tiles = schedule.row_tiles,
                         .strips = schedule.panels}),
        width_(task_.panel_width()),
        staged_{emitter_.scratch("staged", task_.most_rows() / 2 * spread(depth_)), spread(depth_)},
        widened_{emitter_.scratch("widened", depth_ * width_), width_},
        plane_(emitter_.plane("out", out_)),
        image_pixels_(plane_.height * plane_.width),
        image_rows_((image_pixels_ + 1) / 2 * 2),
        pairs_(task_.padded_rows() / 2),
        strip_pairs_(task_.strips() / 2) {}

  Lowering lower() {
    clear_sums();
    emitter_.loop(steps_, [&](Value step) {
      stage_input(step);
      emitter_.loop(strip_pairs_, [&](Value strip_pair) {
        widen(step, strip_pair);
        emitter_.loop(0, pairs_, tile_pairs_, [&](Value pair) { multiply(step, strip_pair, pair); });
      });
    });
    emitter_.loop(task_.rows(), [&](Value row) {
      emitter_.when((task_.first_row() + row) % image_rows_ < image_pixels_, [&] { task_.store(row, pixel_of(row)); });
    });
    return task_.lowering(multiply_adds(problem_.graph, *problem_.fusion.anchor) / 8 * kSteps);
  }

 private:
  /// Looks up one part of a step's product.
  Quarters<Value> quarters(Quarters<int> Product::* part, Value step) {
    const auto column = [&](const std::function<int(const Quarters<int>&)>& entry) {
      Value found = emitter_.index(entry(kProducts[0].*part));
      for (int index = 1; index < kSteps; ++index) {
        found = select(step % kSteps < index, found, entry(kProducts[index].*part));
      }
      return found;
    };
    return {{column([](auto& q) { return q.first[0]; }), column([](auto& q) { return q.first[1]; })},
            column([](auto& q) { return q.sign; }),
            {column([](auto& q) { return q.second[0]; }), column([](auto& q) { return q.second[1]; })}};
  }

  Value first_channel(Value step, Value half) const { return (step / kSteps * 2 + half) * depth_; }

  /// An image with an odd number of pixels has its last one twice. So have the rows past the task's end.
  Pixel pixel_of(Value row) const {
    const Value index = task_.first_row() + min(row, task_.rows() - 1);
    return Pixel::flat(index / image_rows_, min(index % image_rows_, image_pixels_ - 1));
  }
  PanelRows weights_of(Value step, Value strip_pair, const std::array<Value, 2>& quarter) const {
    return task_.weights_of(2 * strip_pair + quarter[1], first_channel(step, quarter[0]), 0);
  }
  Matrix sums_of(Value strip_pair, Value pair, const std::array<Value, 2>& quarter) const {
    return {task_.sums_of(2 * strip_pair + quarter[1]).at(2 * pair + quarter[0], 0), 2 * width_};
  }

  void clear_sums() {
    emitter_.loop(task_.strips(), [&](Value strip) {
      emitter_.loop(0, task_.padded_rows() * width_, lanes_,
                    [&](Value at) { (task_.sums_of(strip).start + at).store(emitter_.constant(0, lanes_)); });
    });
  }

  void stage_input(Value step) {
    const Quarters<Value> input = quarters(&Product::input, step);
    const int lanes = emitter_.lanes_for(input_, depth_);
    emitter_.loop(pairs_, [&](Value pair) {
      emitter_.loop(0, depth_, lanes, [&](Value channel) {
        const auto load = [&](const std::array<Value, 2>& quarter) {
          return emitter_.load(input_, pixel_of(2 * pair + quarter[0]),
                               {first_channel(step, quarter[1]) + channel, lanes});
        };
        const Value first = load(input.first);
        staged_.at(pair, channel).store(multiply_add(load(input.second), to_float(input.sign), first));
      });
    });
  }

  void widen(Value step, Value strip_pair) {
    const Quarters<Value> filter = quarters(&Product::filter, step);
    const PanelRows first = weights_of(step, strip_pair, filter.first);
    const PanelRows second = weights_of(step, strip_pair, filter.second);
    emitter_.loop(depth_, [&](Value k) {
      for (int column = 0; column < width_; column += lanes_) {
        const Value added = second.load(k, column, lanes_);
        widened_.at(k, column).store(multiply_add(added, to_float(filter.sign), first.load(k, column, lanes_)));
      }
    });
  }

  void multiply(Value step, Value strip_pair, Value pair) {
    const Quarters<Value> sums = quarters(&Product::sums, step);
    const Matrix first = sums_of(strip_pair, pair, sums.first);
    const Matrix second = sums_of(strip_pair, pair, sums.second);
    const RegisterTile tile(emitter_, tile_pairs_, static_cast<int>(width_ / lanes_), lanes_);
    // Before each stretch of its sums, a tile asks memory for a little of what comes later. All at once would stall it.
    emitter_.loop(stretches_, [&](Value stretch) {
      const Turn turn{step, strip_pair, pair, stretch};
      prefetch_weights(turn);
      prefetch_input(turn);
      prefetch_result(turn);
      for_share(turn, tile_pairs_, [&](Value row) {
        for (int64_t column = 0; column < width_; column += kLine) {
          for (const Matrix& quarter : {first, second}) quarter.at(row, column).prefetch();
        }
      });
      const int64_t length = depth_ / stretches_;
      tile.add_product(staged_.from(pair, stretch * length), widened_.from(stretch * length, 0), length);
    });
    tile.add_to(first, 1);
    emitter_.when(0 < sums.sign * sums.sign, [&] { tile.add_to(second, to_float(sums.sign)); });
  }

  /// Where in its loops the task is.
  struct Turn {
    Value step, strip_pair, pair, stretch;
  };

  void for_share(const Turn& turn, int64_t count, const std::function<void(Value)>& body) {
    emitter_.loop_over_share(count, turn.stretch, emitter_.index(stretches_), body);
  }

  /// For the next strip pair.
  void prefetch_weights(const Turn& turn) {
    const Value is_last = strip_pairs_ - 2 < turn.strip_pair;
    const Value step = select(is_last, turn.step + 1, turn.step);
    const Quarters<Value> filter = quarters(&Product::filter, step);
    const Value share = turn.pair / tile_pairs_ * stretches_ + turn.stretch;
    emitter_.loop_over_share(depth_, share, pairs_ / tile_pairs_ * stretches_, [&](Value k) {
      for (const auto& quarter : {filter.first, filter.second}) {
        weights_of(step, select(is_last, 0, turn.strip_pair + 1), quarter).prefetch(k);
      }
    });
  }

  /// For the next step.
  void prefetch_input(const Turn& turn) {
    const Quarters<Value> input = quarters(&Product::input, turn.step + 1);
    emitter_.when(turn.step < steps_ - 1, [&] {
      emitter_.loop_over_share(tile_pairs_, turn.strip_pair, strip_pairs_, [&](Value index) {
        for (const auto& quarter : {input.first, input.second}) {
          const Pixel pixel = pixel_of(2 * (turn.pair + index) + quarter[0]);
          for_share(turn, ceil_div(depth_, kLine), [&](Value line) {
            emitter_.prefetch(input_, pixel, first_channel(turn.step + 1, quarter[1]) + line * kLine);
          });
        }
      });
    });
  }

  /// Each of the last four steps asks for a quarter.
  void prefetch_result(const Turn& turn) {
    const Value quarter = turn.step - (steps_ - 4);
    emitter_.when(-1 < quarter, [&] {
      for_share(turn, tile_pairs_, [&](Value index) {
        task_.prefetch_result(pixel_of(2 * (turn.pair + index) + quarter / 2), 2 * turn.strip_pair + quarter % 2);
      });
    });
  }

  const Problem& problem_;
  const int tile_pairs_;
  const graph::NodeId input_;
  const Shape filter_;
  const Shape out_;
  const int64_t depth_;
  /// Seven for each pair of slabs.
  const int64_t steps_;
  const int64_t stretches_;
  const int lanes_;
  Emitter emitter_;
  const ProductTask task_;
  const int64_t width_;
  const Matrix staged_, widened_;
  const Plane plane_;
  const Value image_pixels_, image_rows_, pairs_, strip_pairs_;
};

}  // namespace

bool suits_strassen(const graph::Graph& graph, graph::NodeId id) {
  if (graph[id].op != graph::Op::Linear) return false;
  const graph::Node& filter = graph.operand(id, 1);
  return filter.shape.channels % 2 == 0 && filter.recipe.factor == Factor::None;
}

Lowering lower_strassen(const Problem& problem, const Strassen& schedule) {
  return StrassenTemplate(problem, schedule).lower();
}

}  // namespace sfumato::schedule::cpu
