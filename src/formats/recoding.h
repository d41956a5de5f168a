#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "formats/safetensors.h"

namespace sfumato::formats {

/// How a file is to hold a tensor of this shape as F32, F16, BF16, Q8 or Q4.
TensorInfo stored_as(DType type, Dims dims);

/// Hands over a tensor's bytes in the type or the blocks that `to` has, a few megabytes at a time. What is stored so
/// already is copied. Otherwise it fails if a number is not finite in its new form.
void recode(const TensorSource& source, const std::string& name, const TensorInfo& to, Workers& workers,
            const Sink& sink);
/// The same for `values`, which came from that tensor.
std::vector<std::byte> recode_values(const TensorSource& source, const std::string& name, std::vector<float> values,
                                     const TensorInfo& to);

}  // namespace sfumato::formats
