#pragma once

#include <string_view>

#include "adapters/adapter.h"

namespace sfumato::adapters {

/// The label of the models that an adapter was made for, such as "sd1" or "flux". Empty if nothing shows that.
std::string_view family_of(const Adapter& adapter);

}  // namespace sfumato::adapters
