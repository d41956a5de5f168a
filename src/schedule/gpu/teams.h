#pragma once

#include <span>

#include "schedule/emitter.h"

namespace sfumato::schedule::gpu {

/// The threads of a task whose template has no reason to want another number. Every target allows this many.
constexpr int kUsualThreads = 128;

/// Deals items out to *teams*, runs of `size` adjacent threads, counting on from one task into the next.
struct Teams {
  Teams(Emitter& emitter, int64_t size, int64_t items);

  /// The last task's spare threads get the last item again, so that they can join in whatever is collective.
  Value item;
  Value is_wanted;
  Value member;
  int64_t tasks;
};

enum class Reduction : uint8_t { Sum, Max };

/// Replaces each scalar with its reduction over the thread's team, whose size is a power of two that divides the task.
/// It is collective, and all members get the same bits.
void reduce_in_team(Emitter& emitter, int team, Reduction reduction, std::span<Value> values);
/// For a vector's lanes, each by itself.
Value sum_in_team(Emitter& emitter, int team, Value vector);
/// The shared memory that reducing so many values takes.
int64_t reduction_bytes(const target::Target& target, int threads, int team, int values);

/// The pixel at an index counted from the start of the problem's region.
Pixel pixel_in_region(Emitter& emitter, Value index);

}  // namespace sfumato::schedule::gpu
