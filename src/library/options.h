#pragma once

#include <sfumato/sfumato.h>

#include "api/types.h"

namespace sfumato::library {

api::Options read_options(const sfumato_model_options* options);

}  // namespace sfumato::library
