#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/kernel.h"

namespace sfumato::codegen {

/// Element `base` + `offset`, where `base` is an expression.
struct GlslAddress {
  std::string base;
  int64_t offset = 0;
};

/// One of a kernel's memories as a GLSL array. GLSL cannot view an array as another type, so its unit is the narrowest
/// piece that the kernel moves, and a wider access takes several. 16-bit elements lie two to a `uint`, which needs no
/// optional feature, unless the kernel stores them singly.
class GlslMemory {
 public:
  GlslMemory(const kernel::Kernel& kernel, int memory, std::string name);

  const std::string& name() const { return name_; }
  /// In elements.
  int unit() const { return unit_; }
  std::string unit_type() const;
  std::string unit_index(GlslAddress address) const;
  bool stores_halves() const { return stores_halves_; }

  /// An expression for the widened lanes.
  std::string load(const GlslAddress& address, int lanes) const;
  /// A statement that narrows and writes them.
  std::string store(const GlslAddress& address, int lanes, std::string_view value) const;

  /// Likewise for elements as they lie, in whole 32-bit words.
  std::string bits_type(int lanes) const;
  std::string read(const GlslAddress& address, int lanes) const;
  std::string write(const GlslAddress& address, int lanes, std::string_view bits) const;

  /// The definitions of the functions that these memories' loads and stores call.
  static std::vector<std::string_view> conversions(std::span<const GlslMemory> memories);

 private:
  bool is_narrow() const { return size_of(element_) == 2; }
  bool holds_single_halves() const { return is_narrow() && unit_ == 1; }
  int words(int lanes) const { return lanes * size_of(element_) / 4; }
  /// The unit that starts `lane` elements on.
  std::string at(const GlslAddress& address, int lane) const;

  std::string name_;
  kernel::Scalar element_;
  int unit_;
  bool stores_halves_ = false;
};

}  // namespace sfumato::codegen
