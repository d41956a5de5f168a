#pragma once

#include <string_view>

#include "checkpoint/description.h"
#include "checkpoint/sources.h"

// What a file is, going by its tensors' names alone. Each kind is a row of a table.
namespace sfumato::checkpoint {

/// An architecture other than Stable Diffusion's, known by a piece of a tensor's name or of a pipeline's class.
struct Foreign {
  std::string_view mark;
  std::string_view label;
  /// With its article, to follow "is".
  std::string_view title;
};

/// Null if there is no sign of one.
const Foreign* find_foreign(const Sources& sources);

/// What one file may hold.
struct Fragment {
  Kind kind = Kind::Unknown;
  /// With its article, to follow "is": "a LoRA".
  std::string_view title;
  /// The flag that takes such a file. Empty if none does.
  std::string_view flag;
  bool (*matches)(const formats::StoredTensors&) = nullptr;
};

const Fragment& recognize(const formats::StoredTensors& tensors);

/// The label of the family whose context an adapter reads or an embedding feeds. Empty if that does not show.
std::string_view adapted_family(const formats::StoredTensors& tensors, Kind kind);

}  // namespace sfumato::checkpoint
