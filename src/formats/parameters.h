#pragma once

#include <string>
#include <utility>
#include <vector>

namespace sfumato::formats {

/// How an image was made.
struct Parameters {
  std::string prompt;
  std::string negative_prompt;
  /// In order, and starting with Steps, by which readers find the line: {"Steps", "20"}, {"Sampler", "Euler a"}.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// The text that AUTOMATIC1111 writes into images, and that its readers expect. All that goes in must be UTF-8.
std::string parameters_text(const Parameters& parameters);

}  // namespace sfumato::formats
