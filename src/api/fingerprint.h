#pragma once

#include <string>

namespace sfumato::api {

/// Ten hex digits that tell a file of weights from another of the same name. They come from its length and a mebibyte
/// spread over it, so a file of any size takes a moment. Empty for a folder, unless that holds a LoRA.
std::string fingerprint_of(const std::string& path);

}  // namespace sfumato::api
