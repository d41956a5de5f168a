#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sfumato::formats {

using NamedValues = std::vector<std::pair<std::string, std::string>>;

/// Those of a text beyond this many are not read.
inline constexpr size_t kMaxNamedValues = 1000;

/// How an image was made.
struct Parameters {
  std::string prompt;
  std::string negative_prompt;
  /// In order, and starting with Steps, by which readers find the line: {"Steps", "20"}, {"Sampler", "Euler a"}.
  NamedValues settings;
};

/// The text that AUTOMATIC1111 writes into images, and that its readers expect. All that goes in must be UTF-8.
std::string parameters_text(const Parameters& parameters);

/// Never fails. A text that has no line of settings is all prompt.
Parameters parse_parameters(std::string_view text);

// One line, such as `Steps: 20, Model: "a, b"`. Some values are such lines themselves.
std::string named_values_text(const NamedValues& values);
/// Passes over whatever has no name.
NamedValues parse_named_values(std::string_view line);

}  // namespace sfumato::formats
