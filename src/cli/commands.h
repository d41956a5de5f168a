#pragma once

#include "api/facilities.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace sfumato::cli {

/// Does what the command line asks, and prints the result on standard output.
void run(const Arguments& arguments, Console& console, const api::Facilities& facilities = api::all_facilities());

}  // namespace sfumato::cli
