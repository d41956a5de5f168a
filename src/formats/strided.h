#pragma once

#include "formats/archive.h"

namespace sfumato::formats {

/// The tensor whose first element is where `first` says, and whose others lie `strides` elements apart along each
/// dimension. Unless that is row-major already, its file is one that gathers the elements as they are read.
StoredTensor in_row_major_order(StoredTensor first, const Dims& strides);

}  // namespace sfumato::formats
