#pragma once

#include <string>

#include "support/random_graph.h"

namespace sfumato::test {

/// One of a model's heavy ops, between others that make its operands and result 16 bits wide where the precision
/// allows. `description` is one of:
///
///     linear ROWS INPUTS OUTPUTS
///     geglu ROWS INPUTS OUTPUTS          which computes twice as many
///     conv IMAGES SIDE INPUTS OUTPUTS    3x3
///     resnet IMAGES SIDE CHANNELS        3x3, with a residual
///     attention IMAGES QUERIES KEYS HEADS WIDTH
///
/// Products have a bias, as they do in the models.
Example heavy_op(const std::string& description);

/// Whether the kernel is the op's, and not one of those others'.
bool is_heavy(std::string_view kernel_name);

}  // namespace sfumato::test
