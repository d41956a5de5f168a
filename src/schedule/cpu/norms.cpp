#include "schedule/cpu/norms.h"

#include <fmt/core.h>

#include "schedule/cpu/elementwise.h"

namespace sfumato::schedule::cpu {

using graph::NodeId;

Lowering lower_layer_norm(const Problem& problem) {
  const graph::Node& norm = problem.anchor();
  const int64_t channels = norm.shape.channels;
  Emitter emitter(problem, fmt::format("layer_norm_{}", channels));
  const int lanes = emitter.lanes_for_anchor(channels);
  const Address row = emitter.scratch("row", channels);
  const auto average = [&](const std::function<Value(Value)>& term) {
    const Variable sum(emitter.constant(0, lanes));
    emitter.loop(0, channels, lanes, [&](Value channel) { sum.set(sum.get() + term(channel)); });
    return sum_lanes(sum.get()) / channels;
  };
  return lower_by_pixel(emitter, norm.shape, [&](const Pixel& pixel) {
    const auto operand = [&](int index, Value channel) {
      return emitter.load(norm.operands[index], pixel, {channel, lanes});
    };
    const Value mean = average([&](Value channel) {
      const Value x = operand(0, channel);
      (row + channel).store(x);
      return x;
    });
    const auto centred = [&](Value channel) { return (row + channel).load(lanes) - mean; };
    const Value variance = average([&](Value channel) {
      const Value deviation = centred(channel);
      return deviation * deviation;
    });
    const Value factor = 1 / sqrt(variance + norm.attributes.epsilon);
    emitter.loop(0, channels, lanes, [&](Value channel) {
      const Value normal = centred(channel) * factor;
      const Value scale = operand(1, channel);
      const Value result = multiply_add(normal, scale, operand(2, channel));
      emitter.store(pixel, {channel, lanes}, [&](int64_t) { return result; });
    });
  });
}

// One pass over memory. Sums are taken about the row's first pixel, so that a large mean cannot swamp the variance.
Lowering lower_row_moments(const Problem& problem) {
  const NodeId input = problem.anchor().operands[0];
  const Shape& shape = problem.graph[input].shape;
  Emitter emitter(problem, fmt::format("row_moments_{}", shape.channels));
  const Address pivots = emitter.scratch("pivots", shape.channels);
  const Address sums = emitter.scratch("sums", shape.channels);
  const Address squares = emitter.scratch("squares", shape.channels);
  const Plane plane = emitter.plane("in", shape);
  const Pixel start{emitter.task() / plane.height, emitter.task() % plane.height, emitter.index(0)};

  emitter.for_channels(input, [&](Channels at) {
    (pivots + at.first).store(emitter.load(input, start, at));
    for (const Address& total : {sums, squares}) (total + at.first).store(emitter.constant(0, at.lanes));
  });
  emitter.loop(1, plane.width, 1, [&](Value x) {
    emitter.for_channels(input, [&](Channels at) {
      const Value value = emitter.load(input, {start.image, start.y, x}, at);
      const Value deviation = value - (pivots + at.first).load(at.lanes);
      (sums + at.first).store((sums + at.first).load(at.lanes) + deviation);
      (squares + at.first).store(multiply_add(deviation, deviation, (squares + at.first).load(at.lanes)));
    });
  });
  emitter.for_channels(input, [&](Channels at) {
    const Value offset = (sums + at.first).load(at.lanes) / to_float(plane.width);
    const Value mean = (pivots + at.first).load(at.lanes) + offset;
    const Value variance =
        kernel::max(0, (squares + at.first).load(at.lanes) / to_float(plane.width) - offset * offset);
    emitter.store(start, at, [&](int64_t) { return mean; });
    emitter.store(start, {at.first + shape.channels, at.lanes}, [&](int64_t) { return variance; });
  });
  return emitter.lowering(shape.batch * shape.height);
}

Lowering lower_group_affine(const Problem& problem) {
  const graph::Node& affine = problem.anchor();
  const int64_t channels = affine.shape.channels / 2;
  const int64_t groups = affine.attributes.groups;
  const int64_t run = channels / groups;
  Emitter emitter(problem, fmt::format("group_affine_{}", channels));
  const int lanes = emitter.lanes_for_anchor(run);
  const Value rows = emitter.size("rows", problem.anchor_operand(0).shape.height);
  const Value zero = emitter.index(0);
  const Pixel image{emitter.task() / groups, zero, zero};
  const Value first = emitter.task() % groups * run;

  // Averages `term` of each row's mean and variance, over the group.
  const auto average = [&](const std::function<Value(Value, Value)>& term) {
    const Variable sum(emitter.constant(0, lanes));
    emitter.loop(rows, [&](Value y) {
      emitter.loop(first, first + run, lanes, [&](Value channel) {
        const Value mean = emitter.load(affine.operands[0], {image.image, y, zero}, {channel, lanes});
        const Value variance = emitter.load(affine.operands[0], {image.image, y, zero}, {channel + channels, lanes});
        sum.set(sum.get() + term(mean, variance));
      });
    });
    return sum_lanes(sum.get()) / to_float(rows * run);
  };
  const Value mean = average([](Value row_mean, Value) { return row_mean; });
  const Value variance = average([&](Value row_mean, Value row_variance) {
    const Value deviation = row_mean - mean;
    return multiply_add(deviation, deviation, row_variance);
  });
  emitter.loop(first, first + run, lanes, [&](Value channel) {
    const Value scale = emitter.load(affine.operands[1], image, {channel, lanes});
    const Value shift = emitter.load(affine.operands[2], image, {channel, lanes});
    const Value factor = scale / sqrt(variance + affine.attributes.epsilon);
    emitter.store(image, {channel, lanes}, [&](int64_t) { return factor; });
    emitter.store(image, {channel + channels, lanes}, [&](int64_t) { return shift - mean * factor; });
  });
  return emitter.lowering(affine.shape.batch * groups);
}

}  // namespace sfumato::schedule::cpu
