#pragma once

#include <optional>
#include <string>

#include "base/matrix_atom.h"

namespace sfumato::codegen {

/// The first level with asynchronous copies, bf16, and a product 16 deep.
constexpr int kAmpere = 80;

/// The types and functions that a printed kernel uses. All of our PTX is here, an instruction to a statement.
std::string cuda_prelude(int level, const std::optional<MatrixAtom>& atom);

}  // namespace sfumato::codegen
