#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/byte_source.h"

namespace sfumato::image {

/// How an image was made.
struct Parameters {
  std::string prompt;
  std::string negative_prompt;
  /// In order, and starting with Steps, by which readers find the line: {"Steps", "20"}, {"Sampler", "Euler a"}.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// The text that AUTOMATIC1111 writes into images, and that its readers expect.
std::string format_parameters(const Parameters& parameters);

/// The `Model hash` setting: the first 10 hex digits of the file's SHA-256. That takes a second or more for each
/// gigabyte, so `cancelled` is asked every few milliseconds; if it says so, there is no result.
std::optional<std::string> model_hash(const ByteSource& file, const std::function<bool()>& cancelled);

}  // namespace sfumato::image
