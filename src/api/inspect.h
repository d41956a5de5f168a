#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/types.h"
#include "checkpoint/description.h"

namespace sfumato::api {

using checkpoint::Description;

struct ImageDescription {
  int width = 0;
  int height = 0;
  /// The generation text, if the file has any.
  std::optional<std::string> parameters;
};

/// Says what a model, an adapter or a PNG file is, without reading weights or pixels. A model that is named on
/// the hub is downloaded first.
std::variant<Description, ImageDescription> inspect(const std::string& name, const Listener& listener = {});

/// Something about a model that its tensors' shapes do not tell, and how it is known.
struct KnownFact {
  std::string name;
  std::string value;
  checkpoint::Reason reason;
};

std::vector<KnownFact> facts_of(const checkpoint::ModelSpec& spec);

}  // namespace sfumato::api
