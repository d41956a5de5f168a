#pragma once

#include "api/inputs.h"
#include "pipeline/record.h"

namespace sfumato::api {

/// The names that an image's text gives its files. `asked` is as the user gave it, and `found` has paths and pixels.
pipeline::Provenance provenance_of(const Options& asked, const Options& found, const Request& request_asked,
                                   const Request& request_found, const PictureFiles& pictures);

/// Of each file of weights but the model's own, which has its hash. Both `found` have paths.
formats::NamedValues fingerprints_of(const Options& found, const Request& request_found, const Settings& settings);

}  // namespace sfumato::api
