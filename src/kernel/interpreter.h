#pragma once

#include <cstddef>
#include <span>

#include "kernel/kernel.h"

namespace sfumato::kernel {

/// Runs `tasks` tasks from `first_task` on, slowly, as `Op` defines them. Fails, as our own bug, on an access out of
/// bounds or misaligned, a read of what the task has not written or awaited, or a race between tasks or threads.
void interpret(const Kernel& kernel, std::span<const std::span<std::byte>> buffers, std::span<const int64_t> arguments,
               int64_t first_task, int64_t tasks);

}  // namespace sfumato::kernel
