#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/deltas.h"
#include "base/tensor_source.h"

namespace sfumato::adapters {

struct Match;

/// Several adapters on one model. Each one's change is worked out from the model's own weights, and they add up.
struct Mixture final : Deltas {
  struct Ingredient {
    std::shared_ptr<const Match> match;
    double unet_scale = 1;
    double text_scale = 1;
    /// Zero keeps every rank.
    int64_t max_rank = 0;
  };

  uint64_t revision(std::string_view tensor) const override;
  std::unique_ptr<const Delta> load(std::string_view tensor) const override;
  std::map<std::string, Dims> factors() const override;

  /// Gives a branch, in place of a delta, to each tensor that it changes and that keeps its stored blocks under these
  /// `--weights`. Fails, naming the method, if a change to one is not a low-rank product.
  void make_branches(std::optional<DType> weights);

  std::vector<Ingredient> ingredients;
  /// The rank of each such tensor's.
  std::map<std::string, int64_t, std::less<>> branches;
};

/// A model's tensors with their deltas added, for readers that do not run recipes. Those that change are f32. Each read
/// loads its delta, so large ones are the quickest. Both arguments must outlive it, and stay as they are.
class MergedTensors final : public TensorSource {
 public:
  MergedTensors(const TensorSource& model, const Deltas& deltas);

  const TensorInfo* find(std::string_view name) const override;
  void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override;
  bool read_blocks(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override {
    return !changed_.contains(name) && model_.read_blocks(name, byte_offset, out);
  }
  std::vector<std::string> names() const override { return model_.names(); }
  std::string describe(std::string_view name) const override { return model_.describe(name); }

 private:
  const TensorSource& model_;
  const Deltas& deltas_;
  std::map<std::string, TensorInfo, std::less<>> changed_;
};

}  // namespace sfumato::adapters
