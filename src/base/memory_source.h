#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "base/byte_source.h"
#include "base/error.h"

namespace sfumato {

/// A file that came as bytes, which must outlive this. Readers check sizes first, so a read outside it is our own bug.
class MemorySource final : public ByteSource {
 public:
  MemorySource(std::string name, std::span<const std::byte> bytes) : name_(std::move(name)), bytes_(bytes) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size() && out.size() <= size() - offset, "a read leaves the file");
    std::ranges::copy(bytes_.subspan(offset, out.size()), out.begin());
  }

 private:
  std::string name_;
  std::span<const std::byte> bytes_;
};

}  // namespace sfumato
