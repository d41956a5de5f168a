#include "pipeline/memory.h"

#include <tuple>
#include <utility>

#include "base/byte_count.h"
#include "base/error.h"

namespace sfumato::pipeline {

Allowance Allowance::of(const Model& model) {
  uint64_t free_bytes = model.host.device.available_memory();
  for (const std::unique_ptr<weights::Store>& store : model.weights) free_bytes += store ? store->bytes() : 0;
  if (model.host.device.target().is_gpu()) return of_gpu(free_bytes, model.options.max_memory);
  return {free_bytes, model.options.max_memory, model.host.reserved_bytes};
}

Allowance Allowance::of_gpu(uint64_t free_bytes, std::optional<uint64_t> max_memory) {
  // For the kernels' code, and for drivers that round each buffer up.
  const uint64_t spare = std::min<uint64_t>(free_bytes / 16, 256 << 20);
  return {free_bytes - spare, max_memory};
}

void MemoryNeeds::add(const std::vector<const Stage*>& stages, uint64_t extra_bytes) {
  Turn& turn = turns_.emplace_back(Turn{.working_bytes = extra_bytes});
  std::map<Component, uint64_t> readers;
  for (const Stage* stage : stages) {
    add_weights(*stage);
    turn.working_bytes += stage->working_bytes();
    if (!stage->program().weights.empty()) ++readers[stage->component];
  }
  for (const auto& [component, count] : readers) {
    turn.components.push_back(component);
    components_[component].readers = std::max(components_[component].readers, count);
  }
}

void MemoryNeeds::add_weights(const Stage& stage) {
  const runtime::Program& program = stage.program();
  std::map<WeightRecipe, Weight>& known = components_[stage.component].weights;
  for (const WeightRecipe& recipe : program.weights) {
    known.try_emplace(recipe, Weight{known.size(), weights::room_for(recipe, target_)});
  }
  for (const runtime::Operation& operation : program.operations) {
    const std::optional<size_t> streamable = weights::streamable_weight(program, operation);
    for (const runtime::Placement& operand : operation.operands) {
      if (operand.front().kind != runtime::Location::Kind::Weight) continue;
      Weight& weight = known.at(program.weights[operand.front().index]);
      weight.streamable = weight.streamable && operand.front().index == streamable;
      weight.rate = std::max(weight.rate, operation.rate);
    }
  }
}

void MemoryNeeds::add_working_bytes(Component component, uint64_t bytes) { turns_.push_back({{component}, bytes}); }

uint64_t MemoryNeeds::sum_over(const Turn& turn, uint64_t (Needs::*bytes)() const) const {
  uint64_t sum = 0;
  for (const Component component : turn.components) sum += (components_[component].*bytes)();
  return sum;
}

uint64_t MemoryNeeds::Needs::weight_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [recipe, weight] : weights) bytes += weight.bytes;
  return bytes;
}

uint64_t MemoryNeeds::Needs::unstreamable_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [recipe, weight] : weights) bytes += weight.streamable ? 0 : weight.bytes;
  return bytes;
}

uint64_t MemoryNeeds::Needs::window_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [recipe, weight] : weights) bytes = std::max(bytes, weight.streamable ? weight.bytes : 0);
  return readers * bytes;
}

Residence::Weights MemoryNeeds::Needs::keep_within(uint64_t room) const {
  using Entry = std::pair<const WeightRecipe, Weight>;
  std::vector<const Entry*> entries;
  entries.reserve(weights.size());
  for (const Entry& entry : weights) entries.push_back(&entry);
  // A weight that is read once for each request is the cheapest to stream, then one that needs no reordering. Among
  // equals, a few large ones make fewer blocks than many small.
  std::ranges::sort(entries, {}, [](const Entry* entry) {
    const auto& [recipe, weight] = *entry;
    return std::tuple(weight.streamable, weight.rate != Rate::Step, recipe.taps <= 1, weight.bytes, weight.order);
  });

  Residence::Weights result;
  if (weight_bytes() > room) room -= window_bytes();
  std::map<size_t, const WeightRecipe*> kept;
  for (const Entry* entry : entries) {
    const auto& [recipe, weight] = *entry;
    const bool has_room = result.kept_bytes + weight.bytes <= room;
    (has_room ? result.kept_bytes : result.streamed_bytes) += weight.bytes;
    if (has_room) kept[weight.order] = &recipe;
  }
  for (const auto& [order, recipe] : kept) result.kept.push_back(*recipe);
  return result;
}

uint64_t MemoryNeeds::least_bytes() const {
  uint64_t bytes = 0;
  for (const Turn& turn : turns_) {
    bytes = std::max(bytes, sum_over(turn, &Needs::least_weight_bytes) + turn.working_bytes);
  }
  return allowance_.reserved + bytes;
}

std::string MemoryNeeds::shortfall() const {
  return fmt::format("needs at least {} of memory, but only {} is available{}", format_bytes(least_bytes()),
                     format_bytes(allowance_.bytes()), allowance_.is_set_by_flag() ? " under --max-memory" : "");
}

void MemoryNeeds::check(const Settings& settings) const {
  if (fits()) return;
  uint64_t least_weights = 0;
  uint64_t all_weights = 0;
  uint64_t wide_weights = 0;
  for (const Turn& turn : turns_) least_weights = std::max(least_weights, sum_over(turn, &Needs::least_weight_bytes));
  for (const Needs& needs : components_) {
    all_weights += needs.weight_bytes();
    for (const auto& [recipe, weight] : needs.weights) wide_weights += recipe.dtype == DType::F32 ? weight.bytes : 0;
  }

  const bool by_flag = allowance_.is_set_by_flag();
  const bool weights_fit = allowance_.reserved + least_weights < allowance_.bytes();
  const std::string_view more = by_flag ? "raise --max-memory" : "free some memory";
  const std::string_view lighter = wide_weights > all_weights / 2 ? "--weights f16" : "a smaller model";
  fail(by_flag || weights_fit ? Fault::Input : Fault::Environment, "drawing {} with this model {}. Use {}, or {}.",
       sizes_drawn(settings), shortfall(), weights_fit ? a_smaller_size(settings) : lighter, more);
}

std::array<uint64_t, kComponentCount> MemoryNeeds::share_out(uint64_t room) const {
  std::array<uint64_t, kComponentCount> shares{};
  shares.fill(room);
  for (Turn turn : turns_) {
    const uint64_t least = sum_over(turn, &Needs::least_weight_bytes);
    uint64_t for_weights = room - turn.working_bytes;
    // Streaming fills whatever it is given, and a CPU's memory is also other programs', and the file cache's.
    if (sum_over(turn, &Needs::weight_bytes) > for_weights && !target_.is_gpu() && !allowance_.is_set_by_flag()) {
      for_weights = std::max(least, for_weights - for_weights / 4);
    }
    // The smallest first, since one that is kept whole needs no window.
    std::ranges::sort(turn.components, {},
                      [&](Component each) { return std::pair(components_[each].weight_bytes(), each); });
    uint64_t spare = for_weights - least;
    for (const Component component : turn.components) {
      const Needs& needs = components_[component];
      const uint64_t more = std::min(spare, needs.weight_bytes() - needs.least_weight_bytes());
      shares[component] = std::min(shares[component], needs.least_weight_bytes() + more);
      spare -= more;
    }
  }
  return shares;
}

Residence MemoryNeeds::choose() const {
  const uint64_t room = allowance_.bytes() - allowance_.reserved;
  uint64_t together = std::ranges::max_element(turns_, {}, &Turn::working_bytes)->working_bytes;
  for (const Needs& needs : components_) together += needs.weight_bytes();

  Residence residence{.in_turn = together > room};
  const std::array<uint64_t, kComponentCount> shares = share_out(room);
  for (size_t component = 0; component < kComponentCount; ++component) {
    residence.weights[component] = components_[component].keep_within(shares[component]);
  }
  uint64_t in_turn = 0;
  for (const Turn& turn : turns_) {
    uint64_t bytes = turn.working_bytes;
    for (const Component component : turn.components) {
      const Residence::Weights& weights = residence.weights[component];
      bytes += weights.kept_bytes + (weights.streamed_bytes > 0 ? components_[component].window_bytes() : 0);
    }
    in_turn = std::max(in_turn, bytes);
  }
  residence.peak_bytes = allowance_.reserved + (residence.in_turn ? in_turn : together);
  residence.spare_bytes = residence.in_turn ? 0 : room - together;
  return residence;
}

std::string sizes_drawn(const Settings& settings) {
  const std::string first = fmt::format("{}x{}", settings.width, settings.height);
  return settings.hires ? fmt::format("{} and then {}x{}", first, settings.hires->width, settings.hires->height)
                        : first;
}

std::string_view a_smaller_size(const Settings& settings) {
  if (settings.hires)
    return settings.batch_size > 1 ? "a smaller --hires-scale or --batch-size" : "a smaller --hires-scale";
  return settings.batch_size > 1 ? "a smaller --width, --height or --batch-size" : "a smaller --width and --height";
}

}  // namespace sfumato::pipeline
