#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/tensor_source.h"
#include "compiler/compiler.h"

namespace sfumato::selftest {

/// Tensors whose values follow from their names, and are about 1 in size or keep their layer's results so.
class MadeUpTensors final : public TensorSource {
 public:
  void declare(const std::string& name, Dims dims) { infos_[name] = {DType::F32, std::move(dims)}; }

  const TensorInfo* find(std::string_view name) const override;
  void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override;

 private:
  std::map<std::string, TensorInfo, std::less<>> infos_;
};

/// Tiny likenesses of a text encoder, a UNet and a VAE, which between them use every template. No size is a multiple
/// of a tile.
struct Cases {
  /// `precision` and `weights` are as for a model.
  Cases(const target::Target& target, Precision precision, std::optional<DType> weights, bool for_every_size = false);

  /// The weights, and the float inputs under their ports' names.
  MadeUpTensors tensors;
  std::vector<compiler::Compilation> compilations;
};

}  // namespace sfumato::selftest
