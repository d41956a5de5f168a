#include "schedule/gpu/teams.h"

#include <algorithm>

namespace sfumato::schedule::gpu {

Teams::Teams(Emitter& emitter, int64_t size, int64_t items) {
  const int threads = emitter.kernel().group->threads;
  const Value position = emitter.task() * threads + emitter.thread();
  const Value count = emitter.size("items", items);
  item = min(position / size, count - 1);
  is_wanted = position / size < count;
  member = position % size;
  tasks = ceil_div(items * size, threads);
}

void reduce_in_team(Emitter& emitter, int team, Reduction reduction, std::span<Value> values) {
  const auto combine = [&](Value a, Value b) { return reduction == Reduction::Sum ? a + b : max(a, b); };
  const int shuffled = std::min(team, emitter.problem().target.subgroup_size);
  for (int mask = 1; mask < shuffled; mask *= 2) {
    for (Value& value : values) value = combine(value, shuffle_xor(value, mask));
  }
  if (shuffled == team) return;

  const int threads = emitter.kernel().group->threads;
  const Address parts = emitter.shared("parts", kernel::Scalar::F32, std::ssize(values) * threads);
  emitter.barrier();
  for (size_t index = 0; index < values.size(); ++index) {
    (parts + emitter.thread() + index * threads).store(values[index]);
  }
  emitter.barrier();
  for (size_t index = 0; index < values.size(); ++index) {
    const Address first = parts + emitter.thread() / team * team + index * threads;
    const Variable total(first.load());
    emitter.loop(shuffled, team, shuffled,
                 [&](Value other) { total.set(combine(total.get(), (first + other).load())); });
    values[index] = total.get();
  }
}

Value sum_in_team(Emitter& emitter, int team, Value vector) {
  std::vector<Value> lanes(vector.type().lanes);
  for (int lane = 0; lane < std::ssize(lanes); ++lane) lanes[lane] = extract(vector, lane);
  reduce_in_team(emitter, team, Reduction::Sum, lanes);
  return join(lanes);
}

int64_t reduction_bytes(const target::Target& target, int threads, int team, int values) {
  return team <= target.subgroup_size ? 0 : round_up(int64_t{4} * threads * values, 16);
}

Pixel pixel_in_region(Emitter& emitter, Value index) {
  const Problem& problem = emitter.problem();
  return emitter.plane("out", problem.root().shape).at(emitter.size("first_pixel", problem.first_pixel()) + index);
}

}  // namespace sfumato::schedule::gpu
