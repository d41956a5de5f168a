#pragma once

#include <string_view>

#include "base/byte_source.h"
#include "hub/listener.h"

namespace sfumato::hub {

/// Whether `hash` is the file's SHA-256, or its blob id in git.
bool has_hash(const ByteSource& file, std::string_view hash, const Listener& listener);

}  // namespace sfumato::hub
