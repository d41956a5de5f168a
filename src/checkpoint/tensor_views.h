#pragma once

#include <map>
#include <string>

#include "base/tensor_source.h"
#include "formats/safetensors.h"

namespace sfumato::checkpoint {

/// Canonical names for runs of bytes in open files.
class TensorViews final : public TensorSource {
 public:
  struct View {
    /// Its `info` is what readers see.
    formats::StoredTensor tensor;
    std::string stored_name;
    /// The file holds the matrix column by column.
    bool transposed = false;
  };

  void add(std::string name, View view) { views_[std::move(name)] = std::move(view); }
  void add_all(TensorViews&& others) { views_.merge(others.views_); }

  const TensorInfo* find(std::string_view name) const override;
  void read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override;
  bool read_blocks(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const override;
  std::vector<std::string> names() const override;
  std::string describe(std::string_view name) const override;

 private:
  const View& view(std::string_view name) const;

  std::map<std::string, View, std::less<>> views_;
};

}  // namespace sfumato::checkpoint
