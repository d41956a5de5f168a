#include "schedule/cpu/matmul.h"

#include <fmt/core.h>

#include <algorithm>

#include "schedule/cpu/register_tile.h"

namespace sfumato::schedule::cpu {
namespace {

/// How many register tiles and panels each task takes. These are arguments: they change neither kernel nor result.
struct Partition {
  int64_t row_tiles;
  int64_t panels;
};

/// Takes the partition that a simple model says will finish first. Large tasks stage and widen less for what they
/// multiply; small ones leave less to wait for at the end.
Partition partition(int64_t row_tiles, int64_t panels, Partition most, int64_t rows_in_tile, int64_t columns_in_panel,
                    int workers) {
  // What staging one input and widening one weight cost, in multiply-adds.
  constexpr double kStaging = 8;
  constexpr double kWidening = 4;
  Partition best = most;
  double best_time = 0;
  for (int64_t down = std::min(most.row_tiles, row_tiles); down > 0; --down) {
    for (int64_t across = std::min(most.panels, panels); across > 0; --across) {
      const auto rows = static_cast<double>(down * rows_in_tile);
      const auto columns = static_cast<double>(across * columns_in_panel);
      const int64_t tasks = ceil_div(row_tiles, down) * ceil_div(panels, across);
      const double turns = static_cast<double>(ceil_div(tasks, workers)) + (workers > 1 ? 0.25 : 0);
      const double time = turns * (rows * columns + kStaging * rows + kWidening * columns);
      if (best_time != 0 && time >= best_time) continue;
      best = {down, across};
      best_time = time;
    }
  }
  return best;
}

class MatmulTemplate {
 public:
  MatmulTemplate(const Problem& problem, const Matmul& schedule)
      : problem_(problem),
        schedule_(schedule),
        input_(problem.anchor().operands[0]),
        filter_(problem.anchor_operand(1).shape),
        taps_(filter_.height * filter_.width),
        panel_(problem.anchor_operand(1).recipe.panel),
        depth_(largest_divisor(filter_.channels, schedule.depth)),
        emitter_(problem, fmt::format("{}_{}x{}", name_of(problem.anchor().op), filter_.channels, filter_.batch)),
        windows_(emitter_.windows()) {}

  Lowering lower() {
    const Shape& out = problem_.root().shape;
    const int64_t row_tiles = ceil_div(out.pixels(), schedule_.rows);
    const int64_t panels = ceil_div(out.channels, panel_);
    const Partition most{schedule_.row_tiles, std::clamp<int64_t>(schedule_.panels / std::ssize(windows_), 1, panels)};
    const Partition task =
        partition(row_tiles, panels, most, schedule_.rows, panel_ * std::ssize(windows_), problem_.target.workers);

    const int64_t most_rows = most.row_tiles * schedule_.rows;
    const int64_t staged_stride = round_up(depth_, kLine) | kLine;  // An odd number of lines spreads over cache sets.
    staged_ = {emitter_.scratch("staged", most_rows * staged_stride), staged_stride};
    widened_ = {emitter_.scratch("widened", depth_ * panel_), panel_};
    sums_ = emitter_.scratch("sums", most.panels * std::ssize(windows_) * most_rows * panel_);
    plane_ = emitter_.plane("out", out);

    // Neighbouring tasks share their pixels, so that the input comes from memory once.
    const Value task_rows = emitter_.size("task.rows", task.row_tiles * schedule_.rows);
    const Value task_panels = emitter_.size("task.panels", task.panels);
    const Value tasks_across = emitter_.size("tasks_across", ceil_div(panels, task.panels));
    first_row_ = emitter_.task() / tasks_across * task_rows;
    rows_ = min(task_rows, emitter_.size("pixels", out.pixels()) - first_row_);
    first_panel_ = emitter_.task() % tasks_across * task_panels;
    panels_ = min(task_panels, panels - first_panel_);
    emit_task();
    return emitter_.lowering(ceil_div(row_tiles, task.row_tiles) * ceil_div(panels, task.panels),
                             multiply_adds(problem_.graph, *problem_.fusion.anchor));
  }

 private:
  /// A slab is `depth_` input channels of one tap.
  struct Slab {
    Value tap;
    Value channel;
  };

  int64_t slabs() const { return taps_ * (filter_.channels / depth_); }
  Slab slab_at(Value index) const { return {index % taps_, index / taps_ * depth_}; }
  /// A task's strips are its panels, each once for every window.
  Value strips() const { return panels_ * windows_.size(); }

  void emit_task() {
    emitter_.loop(slabs(), [&](Value slab) {
      stage_input(slab_at(slab));
      emitter_.loop(strips(), [&](Value strip) {
        widen(weights_of(slab_at(slab), strip));
        emitter_.loop(0, rows_, schedule_.rows, [&](Value row) {
          prefetch_ahead(slab, strip, row);
          const RegisterTile tile(emitter_, schedule_.rows, panel_ / problem_.target.lanes, problem_.target.lanes);
          const Matrix sums = sums_of(strip).from(row, 0);
          if (slabs() > 1) emitter_.when(0 < slab, [&] { tile.load(sums); });
          tile.add_product(staged_.from(row, 0), widened_, depth_);
          tile.store(sums);
        });
      });
    });
    store_sums();
  }

  Matrix sums_of(Value strip) const {
    return {sums_ + strip * (schedule_.row_tiles * schedule_.rows * panel_), panel_};
  }

  Matrix weights_of(Slab slab, Value strip) {
    Value window = emitter_.index(windows_[0] / panel_);
    for (size_t index = 1; index < windows_.size(); ++index) {
      window = select(strip % windows_.size() < index, window, windows_[index] / panel_);
    }
    const Value panel = window + first_panel_ + strip / windows_.size();
    const Address weights = emitter_.memory_of(problem_.anchor().operands[1]);
    return {weights + ((panel * filter_.channels + slab.channel) * taps_ + slab.tap) * panel_, taps_ * panel_};
  }

  /// The input pixel that a row of the task reads for a tap.
  Pixel source_of(Value row, Value tap) const {
    const graph::Attributes& conv = problem_.anchor().attributes;
    const Pixel out = plane_.at(first_row_ + row);
    return {out.image, out.y * conv.stride + tap / filter_.width - conv.padding,
            out.x * conv.stride + tap % filter_.width - conv.padding};
  }

  // Rows past the end, like pixels outside the image, are zeros, so that register tiles need no edge.
  void stage_input(Slab slab) {
    const int lanes = emitter_.lanes_for(input_, depth_);
    emitter_.loop((rows_ + (schedule_.rows - 1)) / schedule_.rows * schedule_.rows, [&](Value row) {
      const Pixel source = source_of(row, slab.tap);
      Value inside = row < rows_;
      if (problem_.anchor().op == graph::Op::Conv) {
        inside = inside & emitter_.plane("in", problem_.graph[input_].shape).contains(source);
      }
      emitter_.stage(input_, source, inside, {slab.channel, lanes}, depth_, staged_.at(row, 0));
    });
  }

  void widen(const Matrix& weights) {
    const int lanes = problem_.target.lanes;
    emitter_.loop(depth_, [&](Value k) {
      for (int column = 0; column < panel_; column += lanes) {
        widened_.at(k, column).store(weights.at(k, column).load(lanes));
      }
    });
  }

  // Memory is asked a little at a time, before each register tile, for what the next stages will read and write.
  void prefetch_ahead(Value slab, Value strip, Value row) {
    const Value is_last_strip = strips() - 2 < strip;
    const Matrix next = weights_of(slab_at(select(is_last_strip, slab + 1, slab)), select(is_last_strip, 0, strip + 1));
    const Value share = (rows_ + (depth_ * schedule_.rows - 1)) / rows_;
    const Value first = row / schedule_.rows * share;
    emitter_.loop(first, min(first + share, depth_), 1, [&](Value k) { next.at(k, 0).prefetch(); });

    if (problem_.anchor().op == graph::Op::Conv) return;
    const auto for_rows = [&](const std::function<void(const Pixel&)>& body) {
      emitter_.loop(row, row + schedule_.rows, 1, [&](Value index) { body(plane_.at(first_row_ + index)); });
    };
    emitter_.when(slab < slabs() - 1, [&] {
      for_rows([&](const Pixel& pixel) {
        const Value lines = (strips() + (ceil_div(depth_, kLine) - 1)) / strips();
        emitter_.loop(strip * lines * kLine, min((strip + 1) * lines * kLine, depth_), kLine,
                      [&](Value channel) { emitter_.prefetch(input_, pixel, (slab + 1) * depth_ + channel); });
      });
    });
    emitter_.when(slabs() - 2 < slab, [&] {
      for_rows([&](const Pixel& pixel) {
        for (int64_t column = 0; column < panel_; column += kLine) {
          emitter_.prefetch(problem_.fusion.root, pixel, (first_panel_ + strip / windows_.size()) * panel_ + column);
        }
      });
    });
  }

  void store_sums() {
    const int64_t channels = problem_.root().shape.channels;
    const int lanes = emitter_.lanes_for(problem_.fusion.root, channels);
    emitter_.loop(rows_, [&](Value row) {
      const Pixel pixel = plane_.at(first_row_ + row);
      emitter_.loop(0, min(panels_ * panel_, channels - first_panel_ * panel_), lanes, [&](Value column) {
        emitter_.store(pixel, {first_panel_ * panel_ + column, lanes}, [&](int64_t window) {
          const Value strip =
              column / panel_ * windows_.size() + (std::ranges::find(windows_, window) - windows_.begin());
          return sums_of(strip).at(row, column % panel_).load(lanes);
        });
      });
    });
  }

  const Problem& problem_;
  const Matmul& schedule_;
  const graph::NodeId input_;
  const Shape filter_;
  const int64_t taps_;
  const int64_t panel_;
  const int64_t depth_;
  Emitter emitter_;
  const std::vector<int64_t> windows_;

  Matrix staged_;
  Matrix widened_;
  Address sums_;
  Plane plane_;
  Value first_row_, rows_, first_panel_, panels_;
};

}  // namespace

Lowering lower_matmul(const Problem& problem, const Matmul& schedule) {
  return MatmulTemplate(problem, schedule).lower();
}

}  // namespace sfumato::schedule::cpu
