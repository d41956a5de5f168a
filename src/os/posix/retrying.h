#pragma once

#include <cerrno>

namespace sfumato::os {

/// Makes a system call again for as long as a signal cuts it short.
auto retrying(const auto& call) {
  for (;;) {
    if (const auto result = call(); result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace sfumato::os
