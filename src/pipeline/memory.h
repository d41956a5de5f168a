#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/settings.h"
#include "pipeline/stage.h"

namespace sfumato::pipeline {

/// The memory that a generation may use.
struct Allowance {
  /// What the device has for us, counting the weights that are loaded already.
  uint64_t on_device = std::numeric_limits<uint64_t>::max();
  std::optional<uint64_t> max_memory;
  /// What the host takes out of that.
  uint64_t reserved = 0;

  static Allowance of(const Model& model);
  /// On a GPU that has this much free.
  static Allowance of_gpu(uint64_t free_bytes, std::optional<uint64_t> max_memory = {});

  uint64_t bytes() const { return std::min(on_device, max_memory.value_or(on_device)); }
  bool is_set_by_flag() const { return bytes() < on_device; }
};

/// Where the weights are while a generation runs.
struct Residence {
  struct Weights {
    /// Those on the device while their component runs. The rest are streamed.
    std::vector<WeightRecipe> kept;
    uint64_t kept_bytes = 0;
    uint64_t streamed_bytes = 0;

    bool is_used() const { return kept_bytes + streamed_bytes > 0; }
  };

  /// Whether each component's weights are loaded when it runs, in place of the others'. Otherwise they all stay.
  bool in_turn = false;
  std::array<Weights, kComponentCount> weights;
  /// With the working memory, and what the host takes.
  uint64_t peak_bytes = 0;
  /// What is left for the weights of components that only earlier generations used.
  uint64_t spare_bytes = 0;
};

/// What a generation will hold on the device. It runs in turns, and only the stages of one have working memory at a
/// time.
class MemoryNeeds {
 public:
  MemoryNeeds(const target::Target& target, const Allowance& allowance) : target_(target), allowance_(allowance) {}

  /// Adds a turn. `extra_bytes` is whatever else is held while its stages run.
  void add(const std::vector<const Stage*>& stages, uint64_t extra_bytes = 0);
  void add(const Stage& stage, uint64_t extra_bytes = 0) { add(std::vector{&stage}, extra_bytes); }
  void add_working_bytes(Component component, uint64_t bytes);

  /// Whether there is any way.
  bool fits() const { return least_bytes() <= allowance_.bytes(); }
  /// If there is none: "needs at least ..., but only ... is available".
  std::string shortfall() const;
  /// Fails with that and the fix, if there is none.
  void check(const Settings& settings) const;
  /// The fastest way, given that there is one.
  Residence choose() const;

 private:
  struct Weight {
    /// Loading follows the order in which programs name their weights.
    size_t order = 0;
    uint64_t bytes = 0;
    bool streamable = true;
    /// Of the operation that reads it most often.
    Rate rate = Rate::Model;
  };
  struct Needs {
    std::map<WeightRecipe, Weight> weights;
    /// The most stages that read them in one turn. Each streams through a window of its own.
    uint64_t readers = 0;

    uint64_t weight_bytes() const;
    uint64_t unstreamable_bytes() const;
    uint64_t window_bytes() const;
    /// What the weights take when all that can be is streamed.
    uint64_t least_weight_bytes() const { return std::min(weight_bytes(), unstreamable_bytes() + window_bytes()); }
    /// Keeps those that would cost most to stream. `room` is for them and the windows.
    Residence::Weights keep_within(uint64_t room) const;
  };
  struct Turn {
    std::vector<Component> components;
    uint64_t working_bytes = 0;
  };

  void add_weights(const Stage& stage);
  uint64_t sum_over(const Turn& turn, uint64_t (Needs::*bytes)() const) const;
  uint64_t least_bytes() const;
  /// How much of `room` each component's weights may take, if it is loaded only for its turns.
  std::array<uint64_t, kComponentCount> share_out(uint64_t room) const;

  const target::Target& target_;
  Allowance allowance_;
  std::array<Needs, kComponentCount> components_;
  std::vector<Turn> turns_;
};

/// What a refusal names, and what it advises.
std::string sizes_drawn(const Settings& settings);
std::string_view a_smaller_size(const Settings& settings);

}  // namespace sfumato::pipeline
