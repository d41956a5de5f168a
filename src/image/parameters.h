#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/byte_source.h"
#include "formats/parameters.h"

namespace sfumato::image {

using formats::Parameters;

/// `formats::parameters_text`, for settings that may not be UTF-8, as a file's name may not be.
std::string format_parameters(const Parameters& parameters);

/// The `Model hash` setting: the first 10 hex digits of the file's SHA-256. That takes a second or more for each
/// gigabyte, so `cancelled` is asked every few milliseconds; if it says so, there is no result.
std::optional<std::string> model_hash(const ByteSource& file, const std::function<bool()>& cancelled);

}  // namespace sfumato::image
