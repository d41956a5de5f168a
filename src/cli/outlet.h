#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/types.h"
#include "cli/console.h"

namespace sfumato::cli {

/// Where a command's words go: its result to standard output, and the rest to the console.
class Outlet {
 public:
  explicit Outlet(Console& console) : console_(console) {}

  Console& console() const { return console_; }
  /// Shows progress and messages, and cancels at Ctrl-C.
  api::Listener listener();
  /// Those that its listeners have shown.
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Fails if standard output does not take it all.
  void print(std::string_view text);

 private:
  Console& console_;
  std::vector<std::string> warnings_;
};

}  // namespace sfumato::cli
