#pragma once

#include <functional>
#include <string>

namespace sfumato {

/// Receives the text of a compiler stage under a relative file name, such as `unet/03-hoist.graph`. It may be called
/// from several threads at once. When it is empty, no text is made.
using Dump = std::function<void(const std::string& file, const std::string& text)>;

}  // namespace sfumato
