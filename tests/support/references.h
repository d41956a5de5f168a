#pragma once

#include <string>
#include <vector>

#include "checkpoint/tensor_views.h"
#include "os/file.h"
#include "raster/image.h"

namespace sfumato::test {

/// A safetensors file that a script in tests/oracle wrote.
class References {
 public:
  explicit References(const std::string& name)
      : archive_(formats::read_safetensors(os::open_file(SFUMATO_TEST_DIR "/oracle/" + name + ".safetensors"))) {
    for (const auto& [key, tensor] : archive_.tensors) tensors_.add(key, {tensor});
  }

  const std::string& text(const std::string& key) const { return archive_.metadata.at(key); }
  std::vector<float> floats(const std::string& name) const { return tensors_.read_floats(name); }
  Shape shape(const std::string& name) const {
    const Dims& dims = tensors_.info(name).dims;
    return {dims[0], dims[1], dims[2], dims[3]};
  }
  /// From bytes that are height, width, channels.
  raster::Image image(const std::string& name) const {
    const Dims& dims = tensors_.info(name).dims;
    raster::Image image = raster::Image::filled(dims[1], dims[0], dims[2]);
    tensors_.read(name, 0, std::as_writable_bytes(std::span(image.bytes)));
    return image;
  }

 private:
  formats::Archive archive_;
  checkpoint::TensorViews tensors_;
};

}  // namespace sfumato::test
