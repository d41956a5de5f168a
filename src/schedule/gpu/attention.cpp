#include "schedule/gpu/attention.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "schedule/gpu/teams.h"

namespace sfumato::schedule::gpu {
namespace {

/// Lower than any score, but finite, since WGSL has no infinity.
constexpr float kMasked = -1e30F;

int64_t tokens_of(const graph::Node& node) { return node.shape.height * node.shape.width; }

class Flash {
 public:
  Flash(const Problem& problem, const FlashAttention& schedule)
      : problem_(problem),
        node_(problem.anchor()),
        tiles_(problem, schedule),
        width_(head_width(problem)),
        slabs_(ceil_div(width_, tiles_.depth)),
        shares_(ceil_div(width_, tiles_.results.columns())),
        emitter_(problem, fmt::format("attention_{}x{}", node_.attributes.groups, width_), tiles_.scores.group()),
        queries_(emitter_, "queries", tiles_.scores.element, tiles_.scores.rows(), tiles_.depth),
        keys_(emitter_, "keys", tiles_.scores.element, tiles_.scores.columns(), tiles_.depth),
        values_(emitter_, "values", tiles_.scores.element, tiles_.scores.columns(), tiles_.results.columns()),
        results_(SumTile::declare(emitter_, tiles_.results)),
        key_count_(emitter_.size("keys", tokens_of(problem.anchor_operand(1)))) {
    for (int row = 0; row < tiles_.scores.rows_in_thread(); ++row) {
      highest_.emplace_back(emitter_.constant(kMasked));
      totals_.emplace_back(emitter_.constant(0));
    }
  }

  Lowering lower() {
    const int64_t tasks = find_task();
    const Value end = node_.attributes.causal ? min(key_count_, first_query_ + queries_.rows) : key_count_;
    const Value zero = emitter_.index(0);
    if (slabs_ == 1) request_queries(zero);
    request_keys(zero, zero);
    // Values arrive while the scores are computed, and the next keys while the values are summed.
    emitter_.loop(0, end, keys_.rows, [&](Value first_key) {
      receive();
      request_values(first_key);
      weigh(first_key);
      receive();
      emitter_.when(first_key + keys_.rows < end, [&] { request_keys(first_key + keys_.rows, zero); });
      results_->add_product(values_);
    });
    store();
    return emitter_.lowering(tasks, problem_.multiply_adds());
  }

 private:
  /// Neighbouring tasks share a head's keys. Returns how many there are.
  int64_t find_task() {
    const Region region = problem_.region();
    const int64_t first = region.first_row * node_.shape.width;
    const int64_t count = region.rows * node_.shape.width;
    const int64_t heads = node_.attributes.groups;
    const Value tiles = emitter_.size("query_tiles", ceil_div(count, queries_.rows));
    const Value share = emitter_.task() / tiles;
    first_query_ = emitter_.size("first_query", first) + (emitter_.task() - share * tiles) * queries_.rows;
    query_end_ = emitter_.size("query_end", first + count);
    first_value_ = share % shares_ * values_.columns;
    head_ = share / shares_ % heads * width_;
    image_ = emitter_.size("first_image", region.first_image) + share / (shares_ * heads);
    return region.images * heads * shares_ * ceil_div(count, queries_.rows);
  }

  /// Tokens past the end repeat the last one, and channels past the head's are zeros.
  void request(const SharedTile& tile, int operand, const std::function<Value(Value)>& token_in, Value first_channel) {
    fill(emitter_, tile, node_.operands[operand], width_, [&](Value line, Value column) {
      const Value channel = first_channel + column;
      return Source{Pixel::flat(image_, token_in(line)), head_ + channel,
                    below(channel, width_, round_up(width_, tile.columns))};
    });
  }

  void request_queries(Value slab) {
    request(queries_, 0, [&](Value row) { return min(first_query_ + row, query_end_ - 1); }, slab * tiles_.depth);
  }

  /// With the queries too, if they cannot all stay.
  void request_keys(Value first_key, Value slab) {
    if (slabs_ > 1) request_queries(slab);
    // Both tiles of sums order their columns alike.
    const auto key_in = [&](Value line) { return min(first_key + results_->column_in_line(line), key_count_ - 1); };
    request(keys_, 1, key_in, slab * tiles_.depth);
    emitter_.commit_copies();
  }

  void request_values(Value first_key) {
    request(values_, 2, [&](Value line) { return min(first_key + line, key_count_ - 1); }, first_value_);
    emitter_.commit_copies();
  }

  void receive() {
    emitter_.await_copies(0);
    emitter_.barrier();
  }

  /// Turns a tile of keys into the left factor of the results, and rescales what has been summed to match.
  void weigh(Value first_key) {
    const std::unique_ptr<SumTile> scores = SumTile::declare(emitter_, tiles_.scores);
    emitter_.loop(slabs_, [&](Value slab) {
      if (slabs_ > 1) {
        emitter_.when(0 < slab, [&] {
          emitter_.barrier();
          request_keys(first_key, slab);
          receive();
        });
      }
      scores->add_product(queries_, keys_, Lines::AreColumns);
    });
    SumTile::Held held = scores->read();
    mask(*scores, first_key, held);

    std::vector<Value> highest;
    for (size_t row = 0; row < held.size(); ++row) {
      Value most = highest_[row].get();
      for (const Value vector : held[row]) {
        for (int lane = 0; lane < tiles_.scores.lanes; ++lane) most = max(most, extract(vector, lane));
      }
      highest.push_back(most);
    }
    reduce_in_team(emitter_, tiles_.scores.team(), Reduction::Max, highest);

    // Subtracting before scaling keeps the highest score's weight at exactly one, however large that score is.
    const double scale = std::numbers::log2e / std::sqrt(static_cast<double>(width_));
    std::vector<Value> fading;
    for (size_t row = 0; row < held.size(); ++row) {
      fading.push_back(exp2((highest_[row].get() - highest[row]) * scale));
      highest_[row].set(highest[row]);
      std::optional<Value> added;
      for (Value& vector : held[row]) {
        vector = exp2((vector - highest[row]) * scale);
        added = added ? *added + vector : vector;
      }
      const Value sum = sum_lanes(*added);
      totals_[row].set(multiply_add(totals_[row].get(), fading[row], sum));
    }
    results_->scale(fading);
    results_->set_left(*scores, held);
  }

  /// Most tiles need no mask, and pay only for the branch.
  void mask(const SumTile& scores, Value first_key, SumTile::Held& held) {
    std::vector<Variable> masked;
    for (const std::vector<Value>& vectors : held) {
      for (const Value vector : vectors) masked.emplace_back(vector);
    }
    const bool causal = node_.attributes.causal;
    const int runs = tiles_.scores.tiling.runs;
    const Value seen_by_all = causal ? min(key_count_, first_query_ + 1) : key_count_;
    emitter_.when(seen_by_all < first_key + keys_.rows, [&] {
      for (int row = 0; row < std::ssize(held); ++row) {
        const Value end = causal ? min(key_count_, first_query_ + scores.row(row) + 1) : key_count_;
        // Through a variable, so that the comparisons stay inside the branch.
        const Value seen = Variable(to_float(end - first_key - scores.column(0))).get();
        for (int run = 0; run < runs; ++run) {
          const Value key = emitter_.iota(tiles_.scores.lanes) + run * (tiles_.scores.columns() / runs);
          masked[row * runs + run].set(select(key < seen, held[row][run], kMasked));
        }
      }
    });
    for (size_t index = 0; index < masked.size(); ++index) held[index / runs][index % runs] = masked[index].get();
  }

  void store() {
    std::vector<Value> totals;
    totals.reserve(totals_.size());
    for (const Variable& total : totals_) totals.push_back(total.get());
    reduce_in_team(emitter_, tiles_.scores.team(), Reduction::Sum, totals);
    const int held_lanes = tiles_.results.lanes;
    const int lanes = emitter_.lanes_for(problem_.fusion.root, std::gcd(width_, held_lanes));
    results_->read_rows([&](int row, std::span<const Value> vectors) {
      const Value query = first_query_ + results_->row(row);
      const Value factor = 1 / totals[row];
      emitter_.when(query < query_end_, [&] {
        for (int first = 0; first < std::ssize(vectors) * held_lanes; first += lanes) {
          const int run = first / held_lanes;
          const Value channel = first_value_ + results_->column(run) + first % held_lanes;
          emitter_.when(below(channel, width_, shares_ * values_.columns), [&] {
            emitter_.store(Pixel::flat(image_, query), {head_ + channel, lanes},
                           [&](int64_t) { return extract(vectors[run], first % held_lanes, lanes) * factor; });
          });
        }
      });
    });
  }

  const Problem& problem_;
  const graph::Node& node_;
  const AttentionTiles tiles_;
  /// A head's channels, and the pieces that they come in as a depth and as results.
  const int64_t width_;
  const int64_t slabs_;
  const int64_t shares_;

  Emitter emitter_;
  const SharedTile queries_;
  const SharedTile keys_;
  const SharedTile values_;
  const std::unique_ptr<SumTile> results_;
  const Value key_count_;
  /// For each of the thread's rows: the highest score so far, and the thread's share of the softmax's denominator.
  std::vector<Variable> highest_;
  std::vector<Variable> totals_;
  Value image_, head_, first_query_, query_end_, first_value_;
};

}  // namespace

int64_t head_width(const Problem& problem) {
  return problem.anchor().shape.channels / problem.anchor().attributes.groups;
}

AttentionTiles::AttentionTiles(const Problem& problem, const FlashAttention& schedule)
    : scores(problem, schedule.tiling, true), results(scores), depth(round_up(schedule.depth, scores.depth_step())) {
  results.tiling.runs = schedule.value_runs;
}

bool fits(const Problem& problem, const FlashAttention& schedule) {
  const auto [scores, results, depth] = AttentionTiles(problem, schedule);
  const int64_t bytes = SharedTile::bytes(scores.element, scores.rows() + scores.columns(), depth) +
                        SharedTile::bytes(scores.element, scores.columns(), results.columns()) +
                        std::max(scores.reading_bytes(), results.reading_bytes()) + scores.feeding_bytes() +
                        reduction_bytes(problem.target, scores.threads(), scores.team(), scores.rows_in_thread());
  return scores.threads() <= problem.target.max_threads && bytes <= problem.target.shared_bytes;
}

Lowering lower_attention(const Problem& problem, const FlashAttention& schedule) {
  return Flash(problem, schedule).lower();
}

}  // namespace sfumato::schedule::gpu
