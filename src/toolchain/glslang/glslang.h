#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::toolchain {

/// Khronos's compiler from GLSL to SPIR-V. Any number of threads may use one.
class Glslang {
 public:
  /// The one that is part of the program.
  static const Glslang& linked();
  /// One that knows cooperative matrices: that one if it does, or else a library found at run time. Null if none.
  static const Glslang* with_matrices();
  /// The file that `with_matrices` looks for.
  static constexpr const char* kNewerLibrary = "libglslang.so.16";

  const std::string& version() const { return version_; }
  /// A compute shader, for Vulkan 1.1. We print the source, so an error in it is our own fault.
  std::vector<uint32_t> compile(const std::string& source, std::string_view name) const;

 private:
  struct Functions;
  Glslang(const Functions& functions, std::string version);

  const Functions& functions_;
  std::string version_;
};

}  // namespace sfumato::toolchain
