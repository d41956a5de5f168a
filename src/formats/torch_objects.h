#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/archive.h"
#include "formats/pickle.h"

// What the names in a pickle mean to PyTorch. Only tensors, and the dicts and modules that hold them, mean anything
// here: all else is passed over.
namespace sfumato::formats {

/// A run of numbers outside the pickle, of which any number of tensors may be views.
struct TorchStorage {
  std::string_view key;
  /// Such as "torch.HalfStorage".
  std::string_view type;
  uint64_t element_bytes = 0;
  uint64_t elements = 0;

  uint64_t bytes() const { return elements * element_bytes; }
};

/// Nothing unless the value stands for a storage. It lasts as long as the pickle.
std::optional<TorchStorage> as_storage(const Pickle& pickle, const Pickle::Value& value);

/// Says where in the file a storage's bytes are, or fails.
using LocateStorage = std::function<ByteRange(const TorchStorage&)>;

/// The tensors, under their keys joined with dots. If some are under `state_dict`, `params_ema` or `params`, those are
/// the model and the rest is dropped. Text and integers at the top are the metadata.
Archive read_torch_objects(const std::shared_ptr<const ByteSource>& file, const Pickle& pickle,
                           const LocateStorage& locate);

}  // namespace sfumato::formats
