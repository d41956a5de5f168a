#pragma once

#include <cstdint>
#include <string>

namespace sfumato::os {

/// Such as "AMD EPYC 9654 96-Core Processor". Never empty.
std::string processor_name();

/// N in x86-64-vN, from 1 to 4, counting only registers that the operating system saves. 0 on other architectures.
int x86_level();

/// The size of one core's level 2 cache, or 0 if it is unknown.
int64_t core_cache_bytes();

}  // namespace sfumato::os
