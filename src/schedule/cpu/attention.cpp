#include "schedule/cpu/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "schedule/cpu/register_tile.h"

namespace sfumato::schedule::cpu {
namespace {

/// Far below any score, yet finite, so that differences of two are never NaN.
constexpr float kMasked = -1e30F;

/// The constants that the two kernels agree on. An atom needs each extent raised to a multiple of its own.
struct Plan {
  Plan(const Problem& problem, const Attention& schedule)
      : multiplier{problem.target.atom_for(problem.anchor().attributes.factors)},
        out(problem.anchor().shape),
        source(problem.anchor_operand(1).shape),
        heads(problem.anchor().attributes.groups),
        depth(out.channels / heads),
        queries(out.height * out.width),
        keys(source.height * source.width),
        key_depth(round_up(depth, multiplier.depth())),
        value_depth(round_up(depth, multiplier.rows())),
        // Eight tiles hold two by two sums, and their factors.
        query_vectors(multiplier.rows() > 1 ? std::min(schedule.query_vectors, 2) : schedule.query_vectors),
        key_rows(static_cast<int>(round_up(schedule.key_rows, multiplier.rows()))),
        value_rows(static_cast<int>(largest_divisor(value_depth, schedule.value_rows, multiplier.rows()))),
        key_block(round_up(schedule.key_tiles * key_rows, std::lcm(key_rows, multiplier.depth()))),
        padded_keys(round_up(keys, multiplier.atom ? key_block : key_rows)),
        task_queries(query_vectors * problem.target.lanes) {}

  /// The workspace is [image][head][block]. In a block, each key is followed by its value. An atom's factors must be
  /// adjacent along their sums, so there the keys come first, and then the values by channel.
  int64_t key_size() const { return key_depth + value_depth; }
  /// A row for each key.
  Matrix keys_in(Address block) const { return {block, multiplier.atom ? key_depth : key_size()}; }
  /// A row for each channel.
  Matrix values_in(Address block) const {
    return multiplier.atom ? Matrix{block + key_block * key_depth, key_block} : Matrix{block + depth, 1, key_size()};
  }

  Multiplier multiplier;
  Shape out, source;
  int64_t heads, depth, queries, keys, key_depth, value_depth;
  int query_vectors, key_rows, value_rows;
  int64_t key_block, padded_keys, task_queries;
};

/// Keys in one task of the gathering kernel.
constexpr int64_t kRun = 32;

// Register tiles need no edge, because the last key is repeated to fill them. That changes no maximum.
void emit_gathering_kernel(Emitter& emitter, const Problem& problem, const Plan& plan) {
  const Address workspace = emitter.workspace(kernel::Space::Output, plan.multiplier.element());
  const Plane plane = emitter.plane("keys", plan.source);
  const Value padded_keys = emitter.size("padded_keys", plan.padded_keys);
  const Value runs = (padded_keys + (kRun - 1)) / kRun;
  const Value image = emitter.task() / runs;
  const Value first = emitter.task() % runs * kRun;
  emitter.loop(first, min(first + kRun, padded_keys), 1, [&](Value key) {
    const Pixel pixel = plane.at(image, min(key, plane.height * plane.width - 1));
    emitter.loop(plan.heads, [&](Value head) {
      const auto gather = [&](graph::NodeId operand, Address to, int64_t stride, int64_t padded_depth) {
        const int lanes = stride == 1 ? emitter.lanes_for(operand, plan.depth) : 1;
        emitter.loop(0, plan.depth, lanes, [&](Value channel) {
          (to + channel * stride).store(emitter.load(operand, pixel, {head * plan.depth + channel, lanes}));
        });
        emitter.loop(plan.depth, padded_depth, lanes,
                     [&](Value channel) { (to + channel * stride).store(emitter.constant(0, lanes)); });
      };
      const Value place = key % plan.key_block;
      const Address block = workspace + ((image * plan.heads + head) * padded_keys + key - place) * plan.key_size();
      const Matrix values = plan.values_in(block);
      gather(problem.anchor().operands[1], plan.keys_in(block).at(place, 0), 1, plan.key_depth);
      gather(problem.anchor().operands[2], values.at(0, place), values.row_stride, plan.value_depth);
    });
  });
}

/// Its matrices all have a column for each of the task's queries.
class StreamingKernel {
 public:
  StreamingKernel(Emitter& emitter, const Problem& problem, const Plan& plan)
      : emitter_(emitter),
        problem_(problem),
        plan_(plan),
        multiplier_(plan.multiplier),
        lanes_(problem.target.lanes),
        queries_(factor("queries", plan.key_depth)),
        scores_(matrix("scores", plan.key_block)),
        weights_(multiplier_.atom ? factor("weights", plan.key_block) : scores_),
        results_(matrix("results", plan.value_depth)),
        softmax_(matrix("softmax", 4)),
        row_(emitter.scratch("row", plan.key_depth)),
        plane_(emitter.plane("out", plan.out)) {
    const Value query_count = plane_.height * plane_.width;
    const Value tasks_in_head = (query_count + (plan.task_queries - 1)) / plan.task_queries;
    head_ = emitter.task() / tasks_in_head;
    first_query_ = emitter.task() % tasks_in_head * plan.task_queries;
    own_queries_ = kernel::min(plan.task_queries, query_count - first_query_);
  }

  void emit() {
    const Value keys = emitter_.size("keys", plan_.keys);
    const Address head = emitter_.workspace(kernel::Space::Input, multiplier_.element()) +
                         head_ * emitter_.size("padded_keys", plan_.padded_keys) * plan_.key_size();
    load_queries();
    for_vectors([&](Value column) {
      for (const int row : {kHighest, kReference}) softmax_.at(row, column).store(emitter_.constant(kMasked, lanes_));
      softmax_.at(kTotal, column).store(emitter_.constant(0, lanes_));
      emitter_.loop(plan_.value_depth, [&](Value c) { results_.at(c, column).store(emitter_.constant(0, lanes_)); });
    });
    emitter_.loop(0, keys, plan_.key_block, [&](Value first_key) {
      const Address block = head + first_key * plan_.key_size();
      const Value count = kernel::min(plan_.key_block, keys - first_key);
      const Value padded_count = (count + (multiplier_.depth() - 1)) / multiplier_.depth() * multiplier_.depth();
      score(block, first_key, count);
      emitter_.loop(count, padded_count, 1, [&](Value key) {
        for_vectors([&](Value column) { scores_.at(key, column).store(emitter_.constant(kMasked, lanes_)); });
      });
      exponentiate(padded_count);
      accumulate(plan_.values_in(block), padded_count);
    });
    store_results();
  }

 private:
  /// The rows of `softmax_`: the highest score so far; the score that weights are relative to; the sum of the weights;
  /// and what the results must shrink by, now that the reference has risen.
  static constexpr int kHighest = 0, kReference = 1, kTotal = 2, kShrink = 3;

  Matrix matrix(std::string name, int64_t rows) const {
    return {emitter_.scratch(std::move(name), rows * plan_.task_queries), plan_.task_queries};
  }
  Matrix factor(std::string name, int64_t rows) const {
    const Address start = emitter_.scratch(std::move(name), rows * plan_.task_queries, multiplier_.element());
    return multiplier_.right(start, plan_.task_queries);
  }
  void for_vectors(const std::function<void(Value)>& body) const { emitter_.loop(0, plan_.task_queries, lanes_, body); }
  Pixel pixel_of(Value query) const { return plane_.at(head_ / plan_.heads, first_query_ + query); }
  Value first_channel() const { return head_ % plan_.heads * plan_.depth; }

  // The scale, and the change to base 2, are paid for here once.
  void load_queries() const {
    const graph::NodeId operand = problem_.anchor().operands[0];
    const int lanes = emitter_.lanes_for(operand, plan_.depth);
    const double scale = std::numbers::log2e / std::sqrt(plan_.depth);
    emitter_.loop(plan_.depth, plan_.key_depth, 1, [&](Value c) { (row_ + c).store(emitter_.constant(0)); });
    emitter_.loop(plan_.task_queries, [&](Value query) {
      const Pixel pixel = pixel_of(min(query, own_queries_ - 1));
      emitter_.loop(0, plan_.depth, lanes, [&](Value c) {
        (row_ + c).store(emitter_.load(operand, pixel, {first_channel() + c, lanes}) * scale);
      });
      emitter_.loop(plan_.key_depth,
                    [&](Value c) { multiplier_.element_of(queries_, c, query).store((row_ + c).load()); });
    });
  }

  void score(Address block, Value first_key, Value count) const {
    emitter_.loop(0, count, plan_.key_rows, [&](Value key) {
      const RegisterTile tile(emitter_, plan_.key_rows, plan_.query_vectors, lanes_);
      // Twice over, for the values too.
      const Address ahead = block + (key + plan_.key_block) * plan_.key_size();
      tile.add_product(plan_.keys_in(block).from(key, 0), queries_, plan_.key_depth, ahead, 2 * plan_.key_rows);
      const Matrix scores = scores_.from(key, 0);
      tile.store(scores);
      for (int column = 0; column < plan_.task_queries; column += lanes_) {
        const auto score_at = [&](int row) {
          if (!problem_.anchor().attributes.causal) return tile.get(row, column, scores);
          const Value query = to_float(first_query_ + column) + emitter_.iota(lanes_);
          const Value masked = select(query < to_float(first_key + key + row), kMasked, tile.get(row, column, scores));
          scores.at(row, column).store(masked);
          return masked;
        };
        Value highest = score_at(0);
        for (int row = 1; row < plan_.key_rows; ++row) highest = max(highest, score_at(row));
        const Address so_far = softmax_.at(kHighest, column);
        so_far.store(max(highest, so_far.load(lanes_)));
      }
    });
  }

  void exponentiate(Value count) const {
    for_vectors([&](Value column) {
      const Value highest = softmax_.at(kHighest, column).load(lanes_);
      const Variable total(emitter_.constant(0, lanes_));
      emitter_.loop(0, count, multiplier_.weave(), [&](Value first) {
        multiplier_.store_line(weights_, first, column, [&](Value key) {
          const Value weight = exp2(scores_.at(key, column).load(lanes_) - highest);
          total.set(total.get() + weight);
          return weight;
        });
      });
      const Value shrink = exp2(softmax_.at(kReference, column).load(lanes_) - highest);
      softmax_.at(kShrink, column).store(shrink);
      softmax_.at(kReference, column).store(highest);
      const Value earlier = softmax_.at(kTotal, column).load(lanes_);
      softmax_.at(kTotal, column).store(multiply_add(earlier, shrink, total.get()));
    });
  }

  void accumulate(const Matrix& values, Value count) const {
    emitter_.loop(0, plan_.value_depth, plan_.value_rows, [&](Value channel) {
      const RegisterTile tile(emitter_, plan_.value_rows, plan_.query_vectors, lanes_);
      const Matrix results = results_.from(channel, 0);
      const auto shrunk = [&](int row, int column) {
        const Value earlier = results.at(row, column).load(lanes_);
        return earlier * softmax_.at(kShrink, column).load(lanes_);
      };
      tile.fill(shrunk, results);
      tile.add_product(values.from(channel, 0), weights_, count);
      tile.store(results);
    });
  }

  void store_results() const {
    const int lanes = emitter_.lanes_for(problem_.fusion.root, plan_.depth);
    emitter_.loop(own_queries_, [&](Value query) {
      emitter_.loop(plan_.depth, [&](Value c) { (row_ + c).store(results_.at(c, query).load()); });
      const Value factor = 1 / softmax_.at(kTotal, query).load();
      emitter_.loop(0, plan_.depth, lanes, [&](Value c) {
        emitter_.store(pixel_of(query), {first_channel() + c, lanes},
                       [&](int64_t) { return (row_ + c).load(lanes) * factor; });
      });
    });
  }

  Emitter& emitter_;
  const Problem& problem_;
  const Plan& plan_;
  const Multiplier& multiplier_;
  const int lanes_;
  const Matrix queries_, scores_, weights_, results_, softmax_;
  const Address row_;
  const Plane plane_;
  /// Counted through images and heads.
  Value head_;
  Value first_query_, own_queries_;
};

}  // namespace

Lowering lower_attention(const Problem& problem, const Attention& schedule) {
  const Plan plan(problem, schedule);
  Emitter gathering(problem, fmt::format("attention_keys_{}x{}", plan.heads, plan.depth));
  gathering.use_atom(plan.multiplier.atom);
  emit_gathering_kernel(gathering, problem, plan);
  Emitter streaming(problem, fmt::format("attention_{}x{}", plan.heads, plan.depth));
  streaming.use_atom(plan.multiplier.atom);
  StreamingKernel(streaming, problem, plan).emit();

  Lowering lowering;
  lowering.workspace_bytes =
      plan.out.batch * plan.heads * plan.padded_keys * plan.key_size() * size_of(plan.multiplier.element());
  Launch gather = gathering.add_to(lowering);
  gather.tasks = plan.out.batch * ceil_div(plan.padded_keys, kRun);
  Launch stream = streaming.add_to(lowering);
  stream.tasks = plan.out.batch * plan.heads * ceil_div(plan.queries, plan.task_queries);
  stream.multiply_adds = multiply_adds(problem.graph, *problem.fusion.anchor);
  lowering.launches = {std::move(gather), std::move(stream)};
  return lowering;
}

}  // namespace sfumato::schedule::cpu
