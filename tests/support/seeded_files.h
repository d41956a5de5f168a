#pragma once

#include <string>

#include "memory_files.h"

namespace sfumato::test {

using seeded::memory_file;
using seeded::SeededFiles;

// Ways in which real files differ from a seeded one.
void add_zeros(seeded::TensorFile& file, std::string name, Dims dims, DType dtype = DType::F16);
/// Removes the tensors whose names contain `piece`, of which there must be some.
void remove_tensors(seeded::TensorFile& file, std::string_view piece);
/// Replaces `from` wherever a name contains it, which some must.
void rename_tensors(seeded::TensorFile& file, std::string_view from, std::string_view to);
/// Puts zeros of another shape or type in a tensor's place.
void replace_tensor(seeded::TensorFile& file, const std::string& name, Dims dims, DType dtype = DType::F16);

}  // namespace sfumato::test
