#pragma once

#include <string>

#include "kernel/kernel.h"

namespace sfumato::kernel {

std::string print_instruction(const Kernel& kernel, ValueId id);
std::string print(const Kernel& kernel);

}  // namespace sfumato::kernel
