#include "pipeline/workshop.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>

namespace sfumato::pipeline {
namespace {

Task fill(weights::Store& store, Reporter report) {
  for (bool is_full = false; !is_full;) {
    is_full = store.advance();
    report(store.progress());
    co_await kPause;
  }
}

}  // namespace

void Workshop::begin(Phase phase) {
  progress.phase = phase;
  progress.fraction = 0;
}

Task Workshop::preload() {
  if (model.options.serves_once) co_await check_early(kDecoder);
  if (residence_.in_turn || model.options.serves_once) co_return;
  std::vector<Component> planned;
  for (size_t component = 0; component < kComponentCount; ++component) {
    if (residence_.weights[component].is_used()) planned.push_back(static_cast<Component>(component));
  }
  co_await load(std::move(planned));
}

Task Workshop::check_early(Component component) {
  begin(Phase::Load);
  const auto is_finite = [](float value) { return std::isfinite(value); };
  for (const WeightRecipe& recipe : residence_.weights[component].kept) {
    for (const std::string& tensor : recipe.tensors) {
      if (std::ranges::all_of(model.tensors_of(component).read_floats(tensor), is_finite)) continue;
      // The loader says what is wrong.
      co_await load({component});
    }
    co_await kPause;
  }
}

Task Workshop::enter(Phase phase, std::vector<Component> components) {
  co_await load(std::move(components));
  begin(phase);
}

void Workshop::evict_for(const std::vector<Component>& components) {
  uint64_t spare = residence_.spare_bytes;
  for (size_t component = 0; component < kComponentCount; ++component) {
    std::unique_ptr<weights::Store>& store = model.weights[component];
    const Residence::Weights& planned = residence_.weights[component];
    if (!store) continue;
    // The next request may well want it again.
    if (!planned.is_used() && store->bytes() <= spare) {
      spare -= store->bytes();
      continue;
    }
    const bool is_evicted =
        (residence_.in_turn || retired_[component]) && std::ranges::count(components, component) == 0;
    // An earlier generation may have kept weights that this one has no room for.
    if (is_evicted || store->bytes() + store->missing_bytes(planned.kept) > planned.kept_bytes) store.reset();
  }
}

Task Workshop::load(std::vector<Component> components) {
  // A busy device frees nothing.
  while (!model.host.device.idle()) co_await kPause;
  evict_for(components);
  for (const Component component : components) {
    std::unique_ptr<weights::Store>& store = model.weights[component];
    if (!store) {
      store = std::make_unique<weights::Store>(model.host.device, model.tensors_of(component), model.host.workers,
                                               model.deltas_of(component));
    } else if (store->refresh()) {
      // The LoRAs have changed.
      begin(Phase::Load);
      co_await fill(*store, reporter());
    }
  }

  std::array<double, kComponentCount> missing{};
  double total = 0;
  for (const Component component : components) {
    total += missing[component] = residence_.weights[component].kept_bytes - model.weights[component]->bytes();
  }
  if (total == 0) co_return;

  // While a store is loading it belongs to this task, so that a failure or a cancellation leaves no half of one.
  std::array<std::unique_ptr<weights::Store>, kComponentCount> loading;
  for (const Component component : components) {
    if (missing[component] == 0) continue;
    std::swap(loading[component], model.weights[component]);
    loading[component]->request(residence_.weights[component].kept);
  }
  begin(Phase::Load);
  double done = 0;
  for (const Component component : components) {
    if (!loading[component]) continue;
    co_await fill(*loading[component],
                  [&](double fraction) { progress.fraction = (done + fraction * missing[component]) / total; });
    done += missing[component];
    std::swap(loading[component], model.weights[component]);
  }
}

}  // namespace sfumato::pipeline
