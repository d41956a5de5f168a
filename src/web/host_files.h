#pragma once

#include "checkpoint/files.h"

namespace sfumato::web {

/// The files that the worker holds: those that the visitor chose, or a package's from the browser's storage.
const checkpoint::Files& host_files();

}  // namespace sfumato::web
