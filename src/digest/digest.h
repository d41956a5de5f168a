#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/byte_source.h"

namespace sfumato::digest {

enum class Algorithm { Sha1, Sha256 };

/// The digest of `prefix` and then the file, in lower-case hexadecimal. `cancelled` is asked before each mebibyte; once
/// it says yes, the result is nothing.
std::optional<std::string> of_file(Algorithm algorithm, const ByteSource& file, const std::function<bool()>& cancelled,
                                   std::string_view prefix = "");

}  // namespace sfumato::digest
