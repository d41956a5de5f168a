#include "codegen/gpu_binary.h"

#include "runtime/gpu_binary.h"

namespace sfumato::codegen {

kernel::Binary gpu_binary(const kernel::Kernel& kernel, std::span<const std::byte> code) {
  const kernel::Group& group = kernel.group.value();
  return runtime::write_gpu_binary({{.threads = static_cast<uint32_t>(group.threads),
                                     .shared_bytes = static_cast<uint32_t>(kernel.shared_bytes()),
                                     .subgroup_size = static_cast<uint32_t>(group.atom ? group.atom->threads : 0),
                                     .buffers = static_cast<uint32_t>(kernel.buffer_count()),
                                     .arguments = static_cast<uint32_t>(kernel.arguments.size())},
                                    code});
}

}  // namespace sfumato::codegen
