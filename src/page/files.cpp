#include "page/files.h"

namespace sfumato::page {

std::span<const File> files() { return {}; }

}  // namespace sfumato::page
