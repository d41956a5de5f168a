#include "schedule/gpu/elementwise.h"

#include <fmt/core.h>

#include "schedule/gpu/teams.h"

namespace sfumato::schedule::gpu {

int64_t emit_by_vector(Emitter& emitter, int lanes, const AnchorAt& anchor) {
  // Enough to pay for the divisions that find the pixel, while a team still reads whole cache lines.
  constexpr int64_t kVectorsInThread = 4;
  constexpr int64_t kLeastTeam = 16;
  const Problem& problem = emitter.problem();
  const int64_t vectors = problem.root().shape.channels / lanes;
  const int64_t turns = largest_divisor(vectors, std::clamp<int64_t>(vectors / kLeastTeam, 1, kVectorsInThread));
  const int64_t team = vectors / turns;

  const Teams teams(emitter, team, problem.pixels());
  const Pixel pixel = pixel_in_region(emitter, teams.item);
  emitter.when(teams.is_wanted, [&] {
    emitter.loop(turns, [&](Value turn) {
      const Value channel = (turn * team + teams.member) * lanes;
      emitter.store(pixel, {channel, lanes},
                    [&](int64_t window) { return anchor(teams.item, pixel, {channel + window, lanes}); });
    });
  });
  return teams.tasks;
}

Lowering lower_elementwise(const Problem& problem) {
  const int64_t channels = problem.root().shape.channels;
  Emitter emitter(problem, fmt::format("{}_{}", problem.fusion.anchor ? "gather" : "elementwise", channels),
                  kernel::Group{kUsualThreads});
  int lanes = emitter.lanes_for(problem.fusion.root, channels);
  if (problem.fusion.anchor) lanes = emitter.lanes_for(problem.anchor().operands[0], lanes);
  return emitter.lowering(emit_by_vector(
      emitter, lanes, [&](Value, const Pixel& pixel, Channels at) { return emitter.gather(pixel, at); }));
}

}  // namespace sfumato::schedule::gpu
