#include "schedule/cpu/attention.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "schedule/cpu/register_tile.h"

namespace sfumato::schedule::cpu {
namespace {

/// Far below any score, yet finite, so that differences of two are never NaN.
constexpr float kMasked = -1e30F;

/// The constants that the two kernels agree on. The workspace is [image][head][key][key, then value][depth].
struct Plan {
  Plan(const Problem& problem, const Attention& schedule)
      : out(problem.anchor().shape),
        source(problem.anchor_operand(1).shape),
        heads(problem.anchor().attributes.groups),
        depth(out.channels / heads),
        queries(out.height * out.width),
        keys(source.height * source.width),
        padded_keys(round_up(keys, schedule.key_rows)),
        task_queries(schedule.query_vectors * problem.target.lanes) {}

  Shape out, source;
  int64_t heads, depth, queries, keys, padded_keys, task_queries;
};

/// Keys in one task of the gathering kernel.
constexpr int64_t kRun = 32;

// Register tiles need no edge, because the last key is repeated to fill them. That changes no maximum.
void emit_gathering_kernel(Emitter& emitter, const Problem& problem, const Plan& plan) {
  const Address workspace = emitter.workspace(kernel::Space::Output);
  const Plane plane = emitter.plane("keys", plan.source);
  const Value padded_keys = emitter.size("padded_keys", plan.padded_keys);
  const Value runs = (padded_keys + (kRun - 1)) / kRun;
  const Value image = emitter.task() / runs;
  const Value first = emitter.task() % runs * kRun;
  emitter.loop(first, min(first + kRun, padded_keys), 1, [&](Value key) {
    const Pixel pixel = plane.at(image, min(key, plane.height * plane.width - 1));
    emitter.loop(plan.heads, [&](Value head) {
      const Matrix to{workspace + ((image * plan.heads + head) * padded_keys + key) * (2 * plan.depth), plan.depth};
      for (const int part : {0, 1}) {
        const graph::NodeId operand = problem.anchor().operands[1 + part];
        const int lanes = emitter.lanes_for(operand, plan.depth);
        emitter.loop(0, plan.depth, lanes, [&](Value channel) {
          to.at(part, channel).store(emitter.load(operand, pixel, {head * plan.depth + channel, lanes}));
        });
      }
    });
  });
}

/// Its matrices all have a column for each of the task's queries.
class StreamingKernel {
 public:
  StreamingKernel(Emitter& emitter, const Problem& problem, const Attention& schedule, const Plan& plan)
      : emitter_(emitter),
        problem_(problem),
        schedule_(schedule),
        plan_(plan),
        lanes_(problem.target.lanes),
        key_block_(schedule.key_tiles * schedule.key_rows),
        queries_(matrix("queries", plan.depth)),
        scores_(matrix("scores", key_block_)),
        results_(matrix("results", plan.depth)),
        softmax_(matrix("softmax", 4)),
        row_(emitter.scratch("row", plan.depth)),
        plane_(emitter.plane("out", plan.out)) {
    const Value query_count = plane_.height * plane_.width;
    const Value tasks_in_head = (query_count + (plan.task_queries - 1)) / plan.task_queries;
    head_ = emitter.task() / tasks_in_head;
    first_query_ = emitter.task() % tasks_in_head * plan.task_queries;
    own_queries_ = kernel::min(plan.task_queries, query_count - first_query_);
  }

  void emit() {
    const Value keys = emitter_.size("keys", plan_.keys);
    const Address head = emitter_.workspace(kernel::Space::Input) +
                         head_ * emitter_.size("padded_keys", plan_.padded_keys) * (2 * plan_.depth);
    load_queries();
    for_vectors([&](Value column) {
      for (const int row : {kHighest, kReference}) softmax_.at(row, column).store(emitter_.constant(kMasked, lanes_));
      softmax_.at(kTotal, column).store(emitter_.constant(0, lanes_));
      emitter_.loop(plan_.depth, [&](Value c) { results_.at(c, column).store(emitter_.constant(0, lanes_)); });
    });
    emitter_.loop(0, keys, key_block_, [&](Value first_key) {
      const Value count = kernel::min(key_block_, keys - first_key);
      const Matrix block{head + first_key * (2 * plan_.depth), 2 * plan_.depth};
      score(block, first_key, count);
      exponentiate(count);
      accumulate(block.at(0, plan_.depth), count);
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
  void for_vectors(const std::function<void(Value)>& body) const { emitter_.loop(0, plan_.task_queries, lanes_, body); }
  Pixel pixel_of(Value query) const { return plane_.at(head_ / plan_.heads, first_query_ + query); }
  Value first_channel() const { return head_ % plan_.heads * plan_.depth; }

  // The scale, and the change to base 2, are paid for here once.
  void load_queries() const {
    const graph::NodeId operand = problem_.anchor().operands[0];
    const int lanes = emitter_.lanes_for(operand, plan_.depth);
    const double scale = std::numbers::log2e / std::sqrt(plan_.depth);
    emitter_.loop(plan_.task_queries, [&](Value query) {
      const Pixel pixel = pixel_of(min(query, own_queries_ - 1));
      emitter_.loop(0, plan_.depth, lanes, [&](Value c) {
        (row_ + c).store(emitter_.load(operand, pixel, {first_channel() + c, lanes}) * scale);
      });
      emitter_.loop(plan_.depth, [&](Value c) { queries_.at(c, query).store((row_ + c).load()); });
    });
  }

  void score(const Matrix& keys, Value first_key, Value count) const {
    emitter_.loop(0, count, schedule_.key_rows, [&](Value key) {
      const RegisterTile tile(emitter_, schedule_.key_rows, schedule_.query_vectors, lanes_);
      // Twice over, since values lie between the keys.
      tile.add_product(keys.from(key, 0), queries_, plan_.depth, keys.at(key + key_block_, 0), 2 * schedule_.key_rows);
      if (problem_.anchor().attributes.causal) {
        tile.fill([&](int row, int column) {
          const Value query = to_float(first_query_ + column) + emitter_.iota(lanes_);
          return select(query < to_float(first_key + key + row), kMasked, tile.get(row, column / lanes_));
        });
      }
      tile.store(scores_.from(key, 0));
      for (int vector = 0; vector < schedule_.query_vectors; ++vector) {
        Value highest = tile.get(0, vector);
        for (int row = 1; row < schedule_.key_rows; ++row) highest = max(highest, tile.get(row, vector));
        const Address so_far = softmax_.at(kHighest, vector * lanes_);
        so_far.store(max(highest, so_far.load(lanes_)));
      }
    });
  }

  void exponentiate(Value count) const {
    for_vectors([&](Value column) {
      const Value highest = softmax_.at(kHighest, column).load(lanes_);
      const Variable total(emitter_.constant(0, lanes_));
      emitter_.loop(count, [&](Value key) {
        const Value weight = exp2(scores_.at(key, column).load(lanes_) - highest);
        scores_.at(key, column).store(weight);
        total.set(total.get() + weight);
      });
      const Value shrink = exp2(softmax_.at(kReference, column).load(lanes_) - highest);
      softmax_.at(kShrink, column).store(shrink);
      softmax_.at(kReference, column).store(highest);
      const Value earlier = softmax_.at(kTotal, column).load(lanes_);
      softmax_.at(kTotal, column).store(multiply_add(earlier, shrink, total.get()));
    });
  }

  void accumulate(Address values, Value count) const {
    const auto rows = static_cast<int>(largest_divisor(plan_.depth, schedule_.value_rows));
    emitter_.loop(0, plan_.depth, rows, [&](Value channel) {
      const RegisterTile tile(emitter_, rows, schedule_.query_vectors, lanes_);
      tile.fill([&](int row, int column) {
        const Value earlier = results_.at(channel + row, column).load(lanes_);
        return earlier * softmax_.at(kShrink, column).load(lanes_);
      });
      tile.add_product({values + channel, 1, 2 * plan_.depth}, scores_, count);
      tile.store(results_.from(channel, 0));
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
  const Attention& schedule_;
  const Plan& plan_;
  const int lanes_;
  const int64_t key_block_;
  const Matrix queries_, scores_, results_, softmax_;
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
  emit_gathering_kernel(gathering, problem, plan);
  Emitter streaming(problem, fmt::format("attention_{}x{}", plan.heads, plan.depth));
  StreamingKernel(streaming, problem, schedule, plan).emit();

  Lowering lowering;
  lowering.workspace_bytes = plan.out.batch * plan.padded_keys * 2 * plan.out.channels * sizeof(float);
  Launch gather = gathering.add_to(lowering);
  gather.tasks = plan.out.batch * ceil_div(plan.padded_keys, kRun);
  Launch stream = streaming.add_to(lowering);
  stream.tasks = plan.out.batch * plan.heads * ceil_div(plan.queries, plan.task_queries);
  stream.multiply_adds = multiply_adds(problem.graph, *problem.fusion.anchor);
  lowering.launches = {std::move(gather), std::move(stream)};
  return lowering;
}

}  // namespace sfumato::schedule::cpu
