#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::adapters {

/// A LoRA that a prompt asks for, as AUTOMATIC1111 writes it: `<lora:NAME:TEXT:UNET:RANKS>`. Numbers may be left off
/// the end, or be named `te=`, `unet=` and `dyn=`.
struct Tag {
  std::string name;
  double unet_scale = 1;
  double text_scale = 1;
  /// Zero keeps every rank.
  int64_t max_rank = 0;

  /// In its shortest form.
  std::string text() const;
};

struct TaggedPrompt {
  /// Without the tags.
  std::string words;
  std::vector<Tag> tags;
  /// Of what was passed over. Each follows the name of a flag.
  std::vector<std::string> warnings;
};

/// Fails on a tag with no name, or with something else where a number belongs.
TaggedPrompt take_tags(std::string_view prompt);

/// Whether anything in the text starts like a tag.
bool mentions_lora(std::string_view text);

}  // namespace sfumato::adapters
