#pragma once

#include <sys/sysctl.h>

#include <cstdint>

namespace sfumato::os {

/// Zero if this release or this Mac has no such value. Some have only 32 bits, which fill the low half.
inline int64_t system_number(const char* name) {
  int64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace sfumato::os
