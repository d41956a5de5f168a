#include "runtime/gpu_binary.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/shape.h"

namespace sfumato::runtime {

std::vector<std::byte> write_gpu_binary(const GpuBinary& binary) {
  std::vector<std::byte> bytes(sizeof binary.header + binary.code.size());
  std::memcpy(bytes.data(), &binary.header, sizeof binary.header);
  std::ranges::copy(binary.code, bytes.begin() + sizeof binary.header);
  return bytes;
}

GpuBinary read_gpu_binary(std::span<const std::byte> bytes) {
  GpuBinaryHeader header;
  ensure(bytes.size() > sizeof header, "a GPU kernel has only {} bytes", bytes.size());
  std::memcpy(&header, bytes.data(), sizeof header);
  ensure(header.magic == GpuBinaryHeader::kMagic && header.version == GpuBinaryHeader::kVersion,
         "a GPU was given a kernel of another kind");
  return {header, bytes.subspan(sizeof header)};
}

std::vector<int32_t> argument_block(int64_t first_task, int64_t tasks, std::span<const int64_t> arguments) {
  std::vector<int32_t> block(round_up(2 + std::ssize(arguments), 4));
  auto next = block.begin();
  const auto put = [&](int64_t value) {
    ensure(std::in_range<int32_t>(value), "the argument {} does not fit a GPU's indices", value);
    *next++ = static_cast<int32_t>(value);
  };
  put(first_task);
  put(tasks);
  std::ranges::for_each(arguments, put);
  return block;
}

Grid::Grid(int64_t tasks) : height(ceil_div(tasks, 65535)), width(ceil_div(tasks, height)) {}

}  // namespace sfumato::runtime
