#include "formats/tensor_file.h"

#include <utility>

#include "formats/gguf.h"
#include "formats/safetensors.h"
#include "formats/torch_file.h"

namespace sfumato::formats {

Archive read_tensor_file(const std::shared_ptr<const ByteSource>& file) {
  if (std::optional<Archive> gguf = read_gguf(file)) return std::move(*gguf);
  std::optional<Archive> pickled = read_torch_file(file);
  return pickled ? std::move(*pickled) : read_safetensors(file);
}

}  // namespace sfumato::formats
