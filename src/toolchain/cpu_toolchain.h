#pragma once

#include "toolchain/toolchain.h"

namespace sfumato::toolchain {

/// `open_toolchain`, for a CPU.
inline std::unique_ptr<kernel::Toolchain> open_cpu_toolchain(const target::Target& target, Workers& workers,
                                                             Options options) {
  return open_toolchain(target, workers, std::move(options));
}

}  // namespace sfumato::toolchain
