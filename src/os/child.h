#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace sfumato::os {

/// Another run of this program, with the same standard streams. It is killed if it outlives the object.
class Child {
 public:
  /// `arguments` starts with the program's name. `variable`, as "NAME=value", joins its environment.
  Child(std::span<const char* const> arguments, const std::string& variable);
  ~Child();
  Child(const Child&) = delete;

  /// Waits a moment. Once it has ended, its status as a shell gives it: 128 + N after signal N.
  std::optional<int> poll();
  /// As a first Ctrl-C does, whether or not the terminal has told it already.
  void interrupt() const;
  void kill() const;

 private:
  /// A handle, on Windows. Zero once it has ended.
  intptr_t id_ = 0;
};

/// For the child: has it end when its parent does.
void end_with_parent();

}  // namespace sfumato::os
