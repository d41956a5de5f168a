#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sfumato::pipeline {

/// A LoRA as a request uses it.
struct LoraReport {
  /// What a prompt calls it.
  std::string name;
  std::string path;
  /// On the UNet, and on the text encoders.
  double scale = 1;
  double text_scale = 1;
  bool in_prompt = false;
  /// Its tensors: how many have an effect, and the names of the rest.
  int64_t matched = 0;
  std::vector<std::string> unmatched;

  /// Such as "<lora:name:0.8>".
  std::string tag() const;
};

}  // namespace sfumato::pipeline
