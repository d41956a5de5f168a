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
      auto& [recipe, weight] = *placed_.emplace(**next, Weight{{buffer, offset, (*next)->bytes()}}).first;
      queue(recipe, weight);
    }
  }
  return find(recipes);
}

std::vector<runtime::BufferView> Store::find(std::span<const WeightRecipe> recipes) const {
  std::vector<runtime::BufferView> views;
  views.reserve(recipes.size());
  for (const WeightRecipe& recipe : recipes) {
    const auto found = placed_.find(recipe);
    views.push_back(found == placed_.end() ? runtime::BufferView{} : found->second.view);
  }
  return views;
}

Store::Revisions Store::revisions_of(const WeightRecipe& recipe) const {
  Revisions revisions(deltas_ == nullptr ? 0 : recipe.tensors.size());
  for (size_t index = 0; index < revisions.size(); ++index) revisions[index] = deltas_->revision(recipe.tensors[index]);
  return revisions;
}

void Store::queue(const WeightRecipe& recipe, Weight& weight) {
  weight.holds.reset();
  loading_.emplace_back(&weight, revisions_of(recipe));
  loader_.queue(recipe, weight.view);
}

bool Store::refresh() {
  loader_.rest();
  loading_.clear();
  for (auto& [recipe, weight] : placed_) {
    if (weight.holds != revisions_of(recipe)) queue(recipe, weight);
  }
  return !loading_.empty();
}

bool Store::advance() {
  if (!loader_.advance()) return false;
  for (auto& [weight, revisions] : loading_) weight->holds = std::move(revisions);
  loading_.clear();
  loader_.rest();
  return true;
}

}  // namespace sfumato::weights
