#include "weights/store.h"

#include <set>

namespace sfumato::weights {

std::vector<const WeightRecipe*> Store::missing(std::span<const WeightRecipe> recipes) const {
  std::vector<const WeightRecipe*> result;
  std::set<WeightRecipe> seen;
  for (const WeightRecipe& recipe : recipes) {
    if (!placed_.contains(recipe) && seen.insert(recipe).second) result.push_back(&recipe);
  }
  return result;
}

uint64_t Store::missing_bytes(std::span<const WeightRecipe> recipes) const {
  uint64_t bytes = 0;
  for (const WeightRecipe* recipe : missing(recipes)) bytes += room_for(*recipe, device_.target());
  return bytes;
}

std::vector<runtime::BufferView> Store::request(std::span<const WeightRecipe> recipes) {
  const target::Target& target = device_.target();
  const std::vector<const WeightRecipe*> wanted = missing(recipes);
  // Each buffer is exactly as large as the weights that share it, so the plan's sum is what is allocated.
  for (auto next = wanted.begin(); next != wanted.end();) {
    uint64_t bytes = room_for(**next, target);
    auto end = next + 1;
    while (end != wanted.end() && bytes + room_for(**end, target) <= target.max_buffer_bytes) {
      bytes += room_for(**end++, target);
    }
    runtime::Buffer* buffer = buffers_.emplace_back(device_.allocate(bytes)).get();
    bytes_ += bytes;
    for (uint64_t offset = 0; next != end; offset += room_for(**next++, target)) {
      const auto& [recipe, view] =
          *placed_.emplace(**next, runtime::BufferView{buffer, offset, (*next)->bytes()}).first;
      loader_.queue(recipe, view);
    }
  }
  return find(recipes);
}

std::vector<runtime::BufferView> Store::find(std::span<const WeightRecipe> recipes) const {
  std::vector<runtime::BufferView> views;
  views.reserve(recipes.size());
  for (const WeightRecipe& recipe : recipes) {
    const auto found = placed_.find(recipe);
    views.push_back(found == placed_.end() ? runtime::BufferView{} : found->second);
  }
  return views;
}

bool Store::advance() {
  const bool done = loader_.advance();
  if (done) loader_.rest();
  return done;
}

}  // namespace sfumato::weights
