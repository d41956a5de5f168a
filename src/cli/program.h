#pragma once

#include "api/facilities.h"
#include "cli/arguments.h"

namespace sfumato::cli {

/// The whole of a `main`: does what the command line asks, reports any failure, and returns the exit status.
int run_program(int argc, const char* const* argv, Program program, const api::Facilities& facilities,
                const ExtraCommands& extras = {});

}  // namespace sfumato::cli
