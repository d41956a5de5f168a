#pragma once

#include "cli/arguments.h"
#include "cli/console.h"

namespace sfumato::cli {

/// Does what the command line asks, and prints the result on standard output.
void run(const Arguments& arguments, Console& console);

}  // namespace sfumato::cli
