#include "pipeline/model.h"

#include <utility>

#include "base/error.h"

namespace sfumato::pipeline {

const checkpoint::Files& Model::files(std::string_view flag) const {
  if (host.files == nullptr) fail(Fault::Input, "{} names a file, but this program opens none. Leave it out.", flag);
  return *host.files;
}

void Model::attach(Component component, std::shared_ptr<const TensorSource> tensors) {
  if (tensors == attached[component]) return;
  weights[component].reset();
  attached[component] = std::move(tensors);
}

}  // namespace sfumato::pipeline
