#pragma once

#include <memory>

#include "cli/extra_command.h"

namespace sfumato::cli {

std::shared_ptr<ExtraCommand> compare_command();

}  // namespace sfumato::cli
