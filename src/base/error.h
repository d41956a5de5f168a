#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace sfumato {

/// Who has to act. The values are the command line's exit statuses.
enum class Fault {
  Environment = 1,  ///< The device, the disk or the memory.
  Input = 2,        ///< A file or setting that the user gave.
  Internal = 70,    ///< Our own bug.
  Interrupted = 130,
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

/// The one way out of a failure. Natively it throws Error; built without exceptions it calls the host's
/// `sfumato_host_fail`. The core never catches.
[[noreturn]] void fail_with_message(Fault fault, const std::string& message);

/// A message for users names the file or flag, the cause and the fix.
template <typename... Args>
[[noreturn]] void fail(Fault fault, fmt::format_string<Args...> format, Args&&... args) {
  fail_with_message(fault, fmt::format(format, std::forward<Args>(args)...));
}

/// Checks one of our own invariants, in every build.
template <typename... Args>
void ensure(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) [[unlikely]] {
    fail(Fault::Internal, format, std::forward<Args>(args)...);
  }
}

}  // namespace sfumato
