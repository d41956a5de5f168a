#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// One target for each parser of ours. docs/development.md says how to run them.
namespace sfumato::fuzz {

struct Target {
  /// Takes any bytes. It may fail with Fault::Input, and checks with `ensure` what must hold if it does not.
  void (*parse)(std::string_view input);
  /// Valid inputs to start from.
  std::vector<std::string> (*seeds)();
};

// Named as their fuzzers and their folders of findings are.
extern const Target safetensors;
extern const Target pickle;
extern const Target gguf;
extern const Target prompt;
extern const Target parameters;
extern const Target records;
extern const Target manifest;

/// Whether `reading` took its input. Any failure but a refusal is a finding, and is thrown on.
bool accepts(const std::function<void()>& reading);
inline bool accepts(const Target& target, std::string_view input) {
  return accepts([&] { target.parse(input); });
}

/// The contents of the files in a folder below tests/ whose names end so.
std::vector<std::string> fixtures(std::string_view folder, std::string_view ending = "");

}  // namespace sfumato::fuzz
