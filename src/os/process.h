#pragma once

#include <cstdint>

namespace sfumato::os {

/// It differs in the child of a `fork`, which has none of its parent's threads.
int64_t process_id();

}  // namespace sfumato::os
