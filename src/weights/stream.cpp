#include "weights/stream.h"

#include <algorithm>

namespace sfumato::weights {

std::optional<size_t> streamable_weight(const runtime::Program& program, const runtime::Operation& operation) {
  std::optional<size_t> largest;
  for (const runtime::Placement& operand : operation.operands) {
    const runtime::Location& location = operand.front();
    if (location.kind != runtime::Location::Kind::Weight || program.weights[location.index].rows == 1) continue;
    if (!largest || location.band.bytes > program.weights[*largest].bytes()) largest = location.index;
  }
  return largest;
}

Stream::Stream(runtime::Executor& executor, const TensorSource& source, Workers& workers,
               std::span<const runtime::BufferView> kept, const Deltas* deltas)
    : executor_(executor), loader_(executor.device(), source, workers, deltas) {
  const runtime::Program& program = executor.program();
  for (const runtime::Operation& operation : program.operations) {
    std::optional<size_t>& weight = streamed_.emplace_back(streamable_weight(program, operation));
    if (weight && kept[*weight].buffer != nullptr) weight.reset();
    if (weight) window_bytes_ = std::max(window_bytes_, room_for(program.weights[*weight], executor.device().target()));
  }
  if (window_bytes_ > 0) window_ = executor.device().allocate(window_bytes_);
}

size_t Stream::begin_block() {
  uint64_t used = 0;
  size_t end = executor_.next_operation();
  for (; end < streamed_.size(); ++end) {
    if (!streamed_[end]) continue;
    const WeightRecipe& recipe = executor_.program().weights[*streamed_[end]];
    const runtime::BufferView place{window_.get(), used, recipe.bytes()};
    used += room_for(recipe, executor_.device().target());
    if (used > window_bytes_) break;
    executor_.bind_weight(*streamed_[end], place);
    loader_.queue(recipe, place);
  }
  return end;
}

}  // namespace sfumato::weights
