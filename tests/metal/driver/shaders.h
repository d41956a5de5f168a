#pragma once

#include <memory>
#include <string>
#include <vector>

namespace sfumato::test::mac {

/// A kernel in Metal Shading Language, turned into C++.
struct Shader {
  /// Why it is refused. Until it is compiled, only its attributes have been checked.
  std::string diagnostics;
  std::string name;
  uint64_t max_threads = 0;
  uint64_t threadgroup_bytes = 0;
  std::vector<int> buffer_slots;
  bool uses_matrices = false;
  /// Runs a thread of an Invocation. Null until compiled.
  void (*entry)(void*) = nullptr;
};

/// The same for equal text. It is not compiled yet.
std::shared_ptr<const Shader> shader_for(const std::string& source);
/// Compiles every shader that is waiting, in one run of the compiler. An error in one fails them all.
void compile_shaders(const char* optimisation = "-O1");

}  // namespace sfumato::test::mac
