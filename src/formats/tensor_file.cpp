#include "formats/tensor_file.h"

#include "formats/safetensors.h"

namespace sfumato::formats {

Archive read_tensor_file(const std::shared_ptr<const ByteSource>& file) { return read_safetensors(file); }

}  // namespace sfumato::formats
