#include "schedule/cpu/product_task.h"

#include <algorithm>
#include <numeric>

namespace sfumato::schedule::cpu {
namespace {

/// A number of tiles down and of runs of panels across.
struct Extent {
  int64_t down;
  int64_t across;
};

/// Takes the size of task that a simple model says will finish first. Large tasks stage and widen less for what they
/// multiply; small ones leave less to wait for at the end. It is an argument: it changes neither kernel nor result.
Extent partition(Extent all, Extent most, int64_t rows_in_tile, int64_t columns_in_run, int workers, double overhead) {
  // What staging one input and widening one weight cost, in multiply-adds.
  constexpr double kStaging = 8;
  constexpr double kWidening = 4;
  Extent best = most;
  double best_time = 0;
  for (int64_t down = std::min(most.down, all.down); down > 0; --down) {
    for (int64_t across = std::min(most.across, all.across); across > 0; --across) {
      const auto rows = static_cast<double>(down * rows_in_tile);
      const auto columns = static_cast<double>(across * columns_in_run);
      const int64_t tasks = ceil_div(all.down, down) * ceil_div(all.across, across);
      const double turns = static_cast<double>(ceil_div(tasks, workers)) + (workers > 1 ? 0.25 : 0);
      const double time = turns * (rows * columns + overhead * (kStaging * rows + kWidening * columns));
      if (best_time != 0 && time >= best_time) continue;
      best = {down, across};
      best_time = time;
    }
  }
  return best;
}

}  // namespace

Value PanelRows::load(Value k, int column, int lanes) const {
  return blocks_ ? blocks_->load_line(panel_, first_ + k * taps_, column, lanes) : numbers_.at(k, column).load(lanes);
}

void PanelRows::prefetch(Value k) const {
  if (blocks_) return blocks_->prefetch_line(panel_, first_ + k * taps_);
  numbers_.at(k, 0).prefetch();
}

ProductTask::ProductTask(Emitter& emitter, const Shares& shares)
    : emitter_(emitter),
      problem_(emitter.problem()),
      windows_(emitter.windows()),
      width_(problem_.anchor_operand(1).recipe.panel),
      all_panels_(ceil_div(problem_.root().shape.channels, width_)),
      tile_rows_(shares.tile_rows),
      most_rows_(shares.tiles * shares.tile_rows),
      panel_multiple_(shares.strip_multiple / std::gcd(shares.strip_multiple, std::ssize(windows_))) {
  const int64_t strips_in_run = panel_multiple_ * std::ssize(windows_);
  const Extent all{ceil_div(shares.all_rows, tile_rows_), ceil_div(all_panels_, panel_multiple_)};
  const int64_t most_runs = problem_.factor() == Factor::Down ? shares.strips : all.across;
  const Extent most{shares.tiles, std::clamp<int64_t>(shares.strips / strips_in_run, 1, most_runs)};
  const Extent task =
      partition(all, most, tile_rows_, strips_in_run * width_, problem_.target.workers, shares.overhead);
  tasks_ = ceil_div(all.down, task.down) * ceil_div(all.across, task.across);
  sums_ = emitter.scratch("sums", most.across * strips_in_run * most_rows_ * width_);

  // Neighbouring tasks share their pixels, so that the input comes from memory once.
  const Value task_rows = emitter.size("task.rows", task.down * tile_rows_);
  const Value task_panels = emitter.size("task.panels", task.across * panel_multiple_);
  const Value tasks_across = emitter.size("tasks_across", ceil_div(all.across, task.across));
  first_row_ = emitter.task() / tasks_across * task_rows;
  rows_ = min(task_rows, emitter.size("rows", shares.all_rows) - first_row_);
  first_panel_ = emitter.task() % tasks_across * task_panels;
  panels_ = min(task_panels, emitter.from_outputs("panels", all.across * panel_multiple_) - first_panel_);
  strips_ = panels_ * windows_.size();
}

PanelRows ProductTask::weights_of(Value strip, Value channel, Term tap) const {
  Value window = emitter_.index(windows_[0] / width_);
  for (size_t index = 1; index < windows_.size(); ++index) {
    window = select(strip % windows_.size() < index, window, windows_[index] / width_);
  }
  Value panel = first_panel_ + strip / windows_.size();
  if (all_panels_ % panel_multiple_ != 0) panel = min(panel, all_panels_ - 1);
  const graph::Node& filter = problem_.anchor_operand(1);
  const int64_t taps = filter.shape.height * filter.shape.width;
  const Address weights = emitter_.memory_of(problem_.anchor().operands[1]);
  panel = window + panel;
  if (is_quantised(filter.dtype)) return {{weights, filter.recipe}, panel, channel * taps + tap, taps};
  const Term inputs = emitter_.from_inputs("inputs", filter.shape.channels);
  return PanelRows({weights + ((panel * inputs + channel) * taps + tap) * width_, taps * width_});
}

void ProductTask::prefetch_result(const Pixel& pixel, Value strip) const {
  for (int64_t column = 0; column < width_; column += kLine) {
    emitter_.prefetch(problem_.fusion.root, pixel, (first_panel_ + strip / windows_.size()) * width_ + column);
  }
}

void ProductTask::store(Value row, const Pixel& pixel) const {
  const int64_t channels = problem_.root().shape.channels;
  const int lanes = emitter_.lanes_for(problem_.fusion.root, channels);
  const Term outputs = emitter_.from_outputs("outputs", channels);
  emitter_.loop(0, min(panels_ * width_, outputs - first_panel_ * width_), lanes, [&](Value column) {
    emitter_.store(pixel, {first_panel_ * width_ + column, lanes}, [&](int64_t window) {
      const Value strip = column / width_ * windows_.size() + (std::ranges::find(windows_, window) - windows_.begin());
      return sums_of(strip).at(row, column % width_).load(lanes);
    });
  });
}

}  // namespace sfumato::schedule::cpu
