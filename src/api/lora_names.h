#pragma once

#include "api/types.h"

namespace sfumato::api {

/// Gives each listed LoRA that is no path the file of that name in the request's folder, if it has a folder. Fails if
/// there is no such file, unless the name could be one on the hub.
void find_loras_by_name(Request& request);

}  // namespace sfumato::api
