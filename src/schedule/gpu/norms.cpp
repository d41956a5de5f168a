#include "schedule/gpu/norms.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "schedule/gpu/teams.h"

namespace sfumato::schedule::gpu {

using graph::NodeId;

Lowering lower_layer_norm(const Problem& problem) {
  constexpr int64_t kVectorsInThread = 5;
  const graph::Node& norm = problem.anchor();
  const int64_t channels = norm.shape.channels;
  Emitter emitter(problem, fmt::format("layer_norm_{}", channels), kernel::Group{kUsualThreads});
  const int lanes = emitter.lanes_for_anchor(channels);
  const int64_t vectors = channels / lanes;
  const int team = std::min<int>(std::bit_ceil<uint64_t>(ceil_div(vectors, kVectorsInThread)), kUsualThreads);
  const Teams teams(emitter, team, problem.pixels());
  const Pixel pixel = pixel_in_region(emitter, teams.item);

  struct Held {
    Channels channels;
    /// Unless it is past the end, where the last vector is read again.
    std::optional<Value> counts;
    Value x;
  };
  std::vector<Held> row;
  for (int64_t first = 0; first < vectors; first += team) {
    const Value vector = teams.member + first;
    const std::optional<Value> counts = below(vector, vectors, first + team);
    const Channels at{(counts ? min(vector, vectors - 1) : vector) * lanes, lanes};
    row.push_back({at, counts, emitter.load(norm.operands[0], pixel, at)});
  }
  const auto average = [&](const std::function<Value(Value)>& term) {
    Value sum = emitter.constant(0, lanes);
    for (const Held& held : row) sum = sum + (held.counts ? select(*held.counts, term(held.x), 0) : term(held.x));
    return sum_in_team(emitter, team, sum_lanes(sum)) / channels;
  };
  const Value mean = average([](Value x) { return x; });
  const Value variance = average([&](Value x) {
    const Value deviation = x - mean;
    return deviation * deviation;
  });
  const Value factor = 1 / sqrt(variance + norm.attributes.epsilon);
  for (const Held& held : row) {
    emitter.when(both(teams.is_wanted, held.counts), [&] {
      const Value scale = emitter.load(norm.operands[1], pixel, held.channels);
      const Value shift = emitter.load(norm.operands[2], pixel, held.channels);
      const Value result = multiply_add((held.x - mean) * factor, scale, shift);
      emitter.store(pixel, held.channels, [&](int64_t) { return result; });
    });
  }
  return emitter.lowering(teams.tasks);
}

// Sums are taken about the row's first pixel, so that a large mean cannot swamp the variance.
Lowering lower_row_moments(const Problem& problem) {
  constexpr int kTeam = 8;  // Four teams to a subgroup still read whole sectors of f16.
  const NodeId input = problem.anchor().operands[0];
  const Shape& shape = problem.graph[input].shape;
  Emitter emitter(problem, fmt::format("row_moments_{}", shape.channels), kernel::Group{kUsualThreads});
  const int lanes = emitter.lanes_for(input, shape.channels);
  const int64_t vectors = shape.channels / lanes;
  const Teams teams(emitter, kTeam, problem.pixels() * vectors);
  const Pixel start = pixel_in_region(emitter, teams.item / vectors);
  const Channels at{teams.item % vectors * lanes, lanes};
  const Value width = emitter.size("in.width", shape.width);

  const Value pivot = emitter.load(input, start, at);
  const Variable sum(emitter.constant(0, lanes));
  const Variable squares(emitter.constant(0, lanes));
  emitter.loop(teams.member, width, kTeam, [&](Value x) {
    const Value deviation = emitter.load(input, {start.image, start.y, x}, at) - pivot;
    sum.set(sum.get() + deviation);
    squares.set(multiply_add(deviation, deviation, squares.get()));
  });
  const Value offset = sum_in_team(emitter, kTeam, sum.get()) / to_float(width);
  const Value spread = sum_in_team(emitter, kTeam, squares.get()) / to_float(width);
  emitter.when(both(teams.is_wanted, teams.member < 1), [&] {
    emitter.store(start, at, [&](int64_t) { return pivot + offset; });
    emitter.store(start, {at.first + shape.channels, lanes},
                  [&](int64_t) { return kernel::max(0, spread - offset * offset); });
  });
  return emitter.lowering(teams.tasks);
}

Lowering lower_group_affine(const Problem& problem) {
  const graph::Node& affine = problem.anchor();
  const int64_t channels = affine.shape.channels / 2;
  const int64_t groups = affine.attributes.groups;
  const int64_t run = channels / groups;
  Emitter emitter(problem, fmt::format("group_affine_{}", channels), kernel::Group{kUsualThreads});
  const Value count = emitter.size("rows", problem.anchor_operand(0).shape.height) * run;
  const Value zero = emitter.index(0);
  const Pixel image{emitter.size("first_image", problem.region().first_image) + emitter.task() / groups, zero, zero};
  const Value first = emitter.task() % groups * run;

  // Adds up `term` of each row's mean and variance, over the group.
  const auto total = [&](const std::function<Value(Value, Value)>& term) {
    const Variable sum(emitter.constant(0));
    emitter.loop(emitter.thread(), count, kUsualThreads, [&](Value index) {
      const Pixel row{image.image, index / run, zero};
      const Value channel = first + index % run;
      const Value mean = emitter.load(affine.operands[0], row, {channel});
      const Value variance = emitter.load(affine.operands[0], row, {channel + channels});
      const Value added = term(mean, variance);
      sum.set(sum.get() + added);
    });
    return sum_in_team(emitter, kUsualThreads, sum.get());
  };
  const Value terms = to_float(count);
  const Value mean = total([](Value row_mean, Value) { return row_mean; }) / terms;
  const Value variance = total([&](Value row_mean, Value row_variance) {
                           const Value deviation = row_mean - mean;
                           return multiply_add(deviation, deviation, row_variance);
                         }) /
                         terms;
  emitter.loop(first + emitter.thread(), first + run, kUsualThreads, [&](Value channel) {
    const Value scale = emitter.load(affine.operands[1], image, {channel});
    const Value shift = emitter.load(affine.operands[2], image, {channel});
    const Value factor = scale / sqrt(variance + affine.attributes.epsilon);
    emitter.store(image, {channel}, [&](int64_t) { return factor; });
    emitter.store(image, {channel + channels}, [&](int64_t) { return shift - mean * factor; });
  });
  return emitter.lowering(problem.region().images * groups);
}

}  // namespace sfumato::schedule::gpu
