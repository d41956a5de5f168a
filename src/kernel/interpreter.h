#pragma once

#include <cstddef>
#include <span>

#include "kernel/kernel.h"

namespace sfumato::kernel {

/// Runs `tasks` tasks from `first_task` on, slowly, as `Op` defines them. Fails, as our own bug, on an access out of
/// bounds, a read of scratch that the task has not written, or an element that two tasks write.
void interpret(const Kernel& kernel, std::span<const std::span<std::byte>> buffers, std::span<const int64_t> arguments,
               int64_t first_task, int64_t tasks);

}  // namespace sfumato::kernel
