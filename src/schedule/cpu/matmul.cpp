#include "schedule/cpu/matmul.h"

#include <fmt/core.h>

#include <algorithm>

#include "schedule/cpu/byte_product.h"
#include "schedule/cpu/product_task.h"

namespace sfumato::schedule::cpu {
namespace {

class MatmulTemplate {
 public:
  MatmulTemplate(const Problem& problem, const Matmul& schedule)
      : problem_(problem),
        atom_(matmul_atom(problem)),
        in_bytes_(atom_ && atom_->is_integer()),
        multiplier_{in_bytes_ ? std::nullopt : atom_},
        input_(problem.anchor().operands[0]),
        filter_(problem.anchor_operand(1).shape),
        taps_(filter_.height * filter_.width),
        tile_rows_(static_cast<int>(round_up(schedule.rows, multiplier_.rows()))),
        depth_(largest_divisor(problem.fixed_filter().channels,
                               in_bytes_ ? std::min(schedule.depth, ByteProduct::kMostDepth) : schedule.depth,
                               atom_ ? atom_->depth : 1)),
        slabs_(taps_ * (filter_.channels / depth_)),
        emitter_(problem, fmt::format("{}_{}x{}", name_of(problem.anchor().op), filter_.channels, filter_.batch)),
        task_(emitter_, {.all_rows = problem.root().shape.pixels(),
                         .tile_rows = tile_rows_,
                         .tiles = schedule.row_tiles,
                         .strips = schedule.panels,
                         .overhead = in_bytes_ ? 8.0 : 1.0}),
        width_(task_.panel_width()),
        plane_(emitter_.plane("out", problem.root().shape)) {
    emitter_.use_atom(atom_);
    // Bytes are rounded from f32 a row at a time, so all rows are staged in one place.
    const int64_t stride = in_bytes_ ? 0 : spread(depth_, multiplier_.line());
    const int64_t staged = in_bytes_ ? depth_ : task_.most_rows() * stride;
    staged_ = {emitter_.scratch("staged", staged, multiplier_.element()), stride};
    if (in_bytes_) bytes_.emplace(emitter_, task_.most_rows(), tile_rows_, depth_, width_);
    widened_ = multiplier_.right(emitter_.scratch("widened", depth_ * width_, multiplier_.element()), width_);
  }

  Lowering lower() {
    emitter_.loop(slabs_less(0), [&](Value slab) {
      stage_input(slab);
      emitter_.loop(task_.strips(), [&](Value strip) {
        widen(weights_of(slab, strip));
        if (bytes_) bytes_->take_panel(widened_);
        emitter_.loop(0, task_.rows(), tile_rows_, [&](Value row) { multiply(slab, strip, row); });
      });
    });
    emitter_.loop(task_.rows(), [&](Value row) { task_.store(row, pixel_of(row)); });
    return task_.lowering(multiply_adds(problem_.graph, *problem_.fusion.anchor));
  }

 private:
  // A slab is `depth_` input channels of one tap.
  Value tap_of(Value slab) const { return slab % taps_; }
  Value channel_of(Value slab) const { return slab / taps_ * depth_; }
  Term slabs_less(int64_t count) { return emitter_.from_inputs(fmt::format("slabs_less_{}", count), slabs_ - count); }
  bool may_have_several_slabs() const { return slabs_ > 1 || problem_.factor() == Factor::Up; }
  PanelRows weights_of(Value slab, Value strip) const {
    return task_.weights_of(strip, channel_of(slab), tap_of(slab));
  }
  Pixel pixel_of(Value row) const { return plane_.at(task_.first_row() + row); }

  /// The input pixel that a row of the task reads for a tap.
  Pixel source_of(Value row, Value tap) const {
    const graph::Attributes& conv = problem_.anchor().attributes;
    const Pixel out = pixel_of(row);
    return {out.image, out.y * conv.stride + tap / filter_.width - conv.padding,
            out.x * conv.stride + tap % filter_.width - conv.padding};
  }

  // Rows past the end, like pixels outside the image, are zeros, so that register tiles need no edge.
  void stage_input(Value slab) {
    const int lanes = emitter_.lanes_for(input_, depth_);
    emitter_.loop(task_.padded_rows(), [&](Value row) {
      const Pixel source = source_of(row, tap_of(slab));
      Value inside = row < task_.rows();
      if (problem_.anchor().op == graph::Op::Conv) {
        inside = inside & emitter_.plane("in", problem_.graph[input_].shape).contains(source);
      }
      emitter_.stage(input_, source, inside, {channel_of(slab), lanes}, depth_, staged_.at(row, 0));
      if (bytes_) bytes_->take_row(row, staged_.start);
    });
  }

  void widen(const PanelRows& weights) {
    const int lanes = problem_.target.lanes;
    emitter_.loop(0, depth_, multiplier_.weave(), [&](Value first) {
      for (int column = 0; column < width_; column += lanes) {
        multiplier_.store_line(widened_, first, column, [&](Value k) { return weights.load(k, column, lanes); });
      }
    });
  }

  void multiply(Value slab, Value strip, Value row) {
    prefetch_ahead(slab, strip, row);
    if (bytes_) {
      const Matrix sums = task_.sums_of(strip).from(row, 0);
      return bytes_->multiply(row, sums, may_have_several_slabs() ? std::optional(0 < slab) : std::nullopt);
    }
    const int lanes = problem_.target.lanes;
    const RegisterTile tile(emitter_, tile_rows_, static_cast<int>(width_ / lanes), lanes);
    const Matrix sums = task_.sums_of(strip).from(row, 0);
    if (may_have_several_slabs()) emitter_.when(0 < slab, [&] { tile.load(sums); });
    tile.add_product(staged_.from(row, 0), widened_, depth_);
    tile.store(sums);
  }

  // Memory is asked a little at a time, before each register tile, for what the next stages will read and write.
  void prefetch_ahead(Value slab, Value strip, Value row) {
    const Value is_last_strip = task_.strips() - 2 < strip;
    const PanelRows next = weights_of(select(is_last_strip, slab + 1, slab), select(is_last_strip, 0, strip + 1));
    emitter_.loop_over_share(depth_, row / tile_rows_, task_.padded_rows() / tile_rows_,
                             [&](Value k) { next.prefetch(k); });

    if (problem_.anchor().op == graph::Op::Conv) return;
    const auto for_rows = [&](const std::function<void(const Pixel&)>& body) {
      emitter_.loop(row, row + tile_rows_, 1, [&](Value index) { body(pixel_of(index)); });
    };
    emitter_.when(slab < slabs_less(1), [&] {
      for_rows([&](const Pixel& pixel) {
        emitter_.loop_over_share(ceil_div(depth_, kLine), strip, task_.strips(), [&](Value line) {
          emitter_.prefetch(input_, pixel, channel_of(slab + 1) + line * kLine);
        });
      });
    });
    emitter_.when(slabs_less(2) < slab, [&] { for_rows([&](const Pixel& at) { task_.prefetch_result(at, strip); }); });
  }

  const Problem& problem_;
  const std::optional<MatrixAtom> atom_;
  const bool in_bytes_;
  /// Of what is staged and widened.
  const Multiplier multiplier_;
  const graph::NodeId input_;
  const Shape filter_;
  const int64_t taps_;
  const int tile_rows_;
  const int64_t depth_;
  const int64_t slabs_;
  Emitter emitter_;
  const ProductTask task_;
  const int64_t width_;
  const Plane plane_;
  Matrix staged_, widened_;
  std::optional<ByteProduct> bytes_;
};

}  // namespace

std::optional<MatrixAtom> matmul_atom(const Problem& problem) {
  const DType factors = problem.anchor().attributes.factors;
  const auto atom = factors == DType::I8 ? problem.target.integer_atom() : problem.target.atom_for(factors);
  return atom && problem.anchor_operand(1).shape.channels % atom->depth == 0 ? atom : std::nullopt;
}

Lowering lower_matmul(const Problem& problem, const Matmul& schedule) {
  return MatmulTemplate(problem, schedule).lower();
}

}  // namespace sfumato::schedule::cpu
