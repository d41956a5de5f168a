#pragma once

#include "base/error.h"

namespace sfumato::api {

/// For a front end's `catch (...)`: whatever is being handled, as a fault and a message for users.
Error current_failure();

}  // namespace sfumato::api
