#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "api/facilities.h"
#include "api/types.h"
#include "checkpoint/description.h"
#include "package/manifest.h"

namespace sfumato::api {

using checkpoint::Description;

struct PackageDescription {
  package::Manifest manifest;
  Description model;
  int kernels = 0;
};

struct ImageDescription {
  int width = 0;
  int height = 0;
  /// The generation text, if the file has any.
  std::optional<std::string> parameters;
  /// "PNG", "JPEG" or "WebP".
  std::string_view format = "PNG";
};

/// Says what a model, an adapter or a picture is, without reading weights or pixels. A model that is named on
/// the hub is downloaded first.
std::variant<Description, ImageDescription> inspect(const std::string& name, const Listener& listener = {},
                                                    const Facilities& facilities = all_facilities());

/// Nothing unless `name` is a package. To `inspect`, a package is just the model that it holds.
std::optional<PackageDescription> inspect_package(const std::string& name);

/// Something about a model that its tensors' shapes do not tell, and how it is known.
struct KnownFact {
  std::string name;
  std::string value;
  checkpoint::Reason reason;
};

std::vector<KnownFact> facts_of(const checkpoint::ModelSpec& spec);

}  // namespace sfumato::api
