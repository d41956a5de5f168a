#include "schedule/cpu/elementwise.h"

#include <fmt/core.h>

namespace sfumato::schedule::cpu {

Lowering lower_by_pixel(Emitter& emitter, const Shape& shape, const std::function<void(const Pixel&)>& body) {
  constexpr int64_t kElementsInTask = 16384;
  const int64_t run = ceil_div(kElementsInTask, shape.channels);
  const Plane plane = emitter.plane("out", shape);
  const Value first = emitter.task() * run;
  emitter.loop(first, min(first + run, emitter.size("pixels", shape.pixels())), 1,
               [&](Value index) { body(plane.at(index)); });
  return emitter.lowering(ceil_div(shape.pixels(), run));
}

Lowering lower_elementwise(const Problem& problem) {
  const Shape& shape = problem.root().shape;
  Emitter emitter(problem, fmt::format("{}_{}", problem.fusion.anchor ? "gather" : "elementwise", shape.channels));
  int lanes = emitter.lanes_for(problem.fusion.root, shape.channels);
  if (problem.fusion.anchor) lanes = emitter.lanes_for(problem.anchor().operands[0], lanes);
  return lower_by_pixel(emitter, shape, [&](const Pixel& pixel) {
    emitter.loop(0, shape.channels, lanes, [&](Value channel) {
      emitter.store(pixel, {channel, lanes}, [&](int64_t) { return emitter.gather(pixel, {channel, lanes}); });
    });
  });
}

}  // namespace sfumato::schedule::cpu
