#pragma once

#include "support/backends.h"

namespace sfumato::test {

/// Runs the machine code of `cpu:x86-64-v4-amx` on a processor that has only the rest of that target. Each AMX
/// instruction traps, and is carried out as Intel's manual defines it. One that would fault there ends the process.
Backend amx_stand_in_backend();

}  // namespace sfumato::test
