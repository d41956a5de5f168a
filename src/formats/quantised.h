#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/archive.h"

namespace sfumato::formats {

/// The tensor whose blocks start at `offset`, and hold its elements in row-major order. It is F32, and its file is one
/// that decodes the blocks as they are read. The elements must fill whole blocks.
StoredTensor in_blocks(BlockType type, Dims dims, std::shared_ptr<const ByteSource> file, uint64_t offset);

/// Fills `out` with the blocks themselves. `tensor` is such a one, or a run of its whole blocks.
void read_blocks(const StoredTensor& tensor, uint64_t byte_offset, std::span<std::byte> out);

/// What a tensor takes in a file: `byte_count`, unless it is in blocks.
uint64_t stored_bytes(const TensorInfo& info);

}  // namespace sfumato::formats
