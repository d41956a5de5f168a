#pragma once

#include <string>
#include <vector>

namespace sfumato::test::simt {

/// Emulated kernels, compiled as C++ for this processor and loaded for good. They may include "support/simt.h".
class Library {
 public:
  /// `flags` are the compiler's, such as the level of optimisation.
  Library(const std::string& source, const std::vector<std::string>& flags);

  /// Empty unless compiling or loading failed.
  const std::string& diagnostics() const { return diagnostics_; }
  /// Null if there is no such symbol.
  void* find(const std::string& symbol) const;

 private:
  void* handle_ = nullptr;
  std::string diagnostics_;
};

}  // namespace sfumato::test::simt
