#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace sfumato::checkpoint {

/// The first reason why a model cannot be drawn with. Reading goes on past it, so that `inspect` can still say what
/// the model is. Checks therefore run from the most telling to the most detailed.
class Verdict {
 public:
  template <typename... Args>
  void refuse(fmt::format_string<Args...> format, Args&&... args) {
    if (problem_.empty()) problem_ = fmt::format(format, std::forward<Args>(args)...);
  }
  /// `what` follows "is": "an unCLIP model".
  void unsupported(std::string_view path, std::string_view what) {
    refuse("{} is {}, which is not supported yet. Use an SD 1.x, SD 2.x or SDXL text-to-image or inpainting model.",
           path, what);
  }

  const std::string& problem() const { return problem_; }

 private:
  std::string problem_;
};

}  // namespace sfumato::checkpoint
