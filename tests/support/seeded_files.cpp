#include "support/seeded_files.h"

#include <algorithm>

#include "base/error.h"

namespace sfumato::test {

void add_zeros(seeded::TensorFile& file, std::string name, Dims dims, DType dtype) {
  const TensorInfo info{dtype, std::move(dims)};
  file.tensors.push_back({std::move(name), info, [bytes = formats::byte_count(info)](const formats::Sink& sink) {
                            sink(std::vector<std::byte>(bytes));
                          }});
}

void remove_tensors(seeded::TensorFile& file, std::string_view piece) {
  const auto matches = [&](const auto& tensor) { return tensor.name.find(piece) != std::string::npos; };
  ensure(std::erase_if(file.tensors, matches) > 0, "no tensor's name contains '{}'", piece);
}

void rename_tensors(seeded::TensorFile& file, std::string_view from, std::string_view to) {
  bool renamed = false;
  for (formats::TensorToWrite& tensor : file.tensors) {
    const size_t at = tensor.name.find(from);
    if (at == std::string::npos) continue;
    tensor.name.replace(at, from.size(), to);
    renamed = true;
  }
  ensure(renamed, "no tensor's name contains '{}'", from);
}

void replace_tensor(seeded::TensorFile& file, const std::string& name, Dims dims, DType dtype) {
  remove_tensors(file, name);
  add_zeros(file, name, std::move(dims), dtype);
}

}  // namespace sfumato::test
