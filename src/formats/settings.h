#pragma once

#include <map>
#include <string>

#include "base/byte_source.h"

namespace sfumato::formats {

/// The scalars of a JSON or YAML document as text, by their dotted paths. `{"a": {"b": [true, "x"]}}` gives
/// `a.b.0` = `true` and `a.b.1` = `x`. Nulls are left out.
using Settings = std::map<std::string, std::string, std::less<>>;

/// Reads a JSON object of at most 16 MiB, with or without a byte order mark.
Settings read_json_settings(const ByteSource& file);

}  // namespace sfumato::formats
