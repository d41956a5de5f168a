#pragma once

#include <string>
#include <vector>

#include "compare/comparison.h"

namespace sfumato::cli {

std::string as_text(const compare::Compared& compared);
std::string as_json(const compare::Compared& compared, const std::vector<std::string>& warnings);

}  // namespace sfumato::cli
