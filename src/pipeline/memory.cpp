#include "pipeline/memory.h"

#include <algorithm>

#include "base/byte_count.h"
#include "base/error.h"

namespace sfumato::pipeline {

void MemoryNeeds::add(const Stage& stage, uint64_t extra_bytes) {
  weights_[stage.component].insert(stage.program().weights.begin(), stage.program().weights.end());
  working_bytes_[stage.component] = std::max(working_bytes_[stage.component], stage.working_bytes() + extra_bytes);
}

MemoryNeeds::Residence MemoryNeeds::choose(const Model& model, const Settings& settings) const {
  uint64_t all_weights = 0;
  uint64_t largest_weights = 0;
  uint64_t largest_component = 0;
  uint64_t already_loaded = 0;
  uint64_t wide_weights = 0;
  for (size_t component = 0; component < kComponentCount; ++component) {
    const std::vector<WeightRecipe> recipes(weights_[component].begin(), weights_[component].end());
    uint64_t bytes = 0;
    for (const WeightRecipe& recipe : recipes) {
      bytes += recipe.bytes();
      if (recipe.dtype == DType::F32) wide_weights += recipe.bytes();
    }
    all_weights += bytes;
    largest_weights = std::max(largest_weights, bytes);
    largest_component = std::max(largest_component, bytes + working_bytes_[component]);
    if (const auto& store = model.weights[component])
      already_loaded += bytes - std::min(bytes, store->missing_bytes(recipes));
  }

  const uint64_t reserved = model.host.reserved_bytes;
  const uint64_t on_device = model.host.device.available_memory() + already_loaded;
  const uint64_t available = std::min(on_device, model.options.max_memory.value_or(on_device));
  if (reserved + all_weights + std::ranges::max(working_bytes_) <= available) return Residence::Together;
  if (reserved + largest_component <= available) return Residence::InTurn;

  const bool by_flag = available < on_device;
  const bool weights_fit = reserved + largest_weights < available;
  const std::string_view more = by_flag ? "raise --max-memory" : "free some memory";
  const std::string_view lighter = wide_weights > all_weights / 2 ? "--weights f16" : "a smaller model";
  const std::string_view smaller =
      settings.batch_size > 1 ? "a smaller --width, --height or --batch-size" : "a smaller --width and --height";
  fail(by_flag || weights_fit ? Fault::Input : Fault::Environment,
       "drawing {}x{} with this model needs at least {} of memory, but only {} is available{}. Use {}, or {}.",
       settings.width, settings.height, format_bytes(reserved + largest_component), format_bytes(available),
       by_flag ? " under --max-memory" : "", weights_fit ? smaller : lighter, more);
}

}  // namespace sfumato::pipeline
