#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/unicode.h"
#include "text/vocabulary.h"

namespace sfumato::text {

inline constexpr int kContextLength = 77;

/// A prompt as a text encoder takes it.
struct EncodedPrompt {
  /// The start token, the prompt, the end token and padding.
  std::vector<int32_t> ids;
  /// Where the first end token is: the position that the pooled output is read from.
  int end_position = 0;
  /// What did not fit, if anything: how many tokens, and their text in UTF-8.
  int cut_tokens = 0;
  std::string cut_text;
};

/// CLIP's tokenizer, giving the ids that transformers' CLIPTokenizer gives. Making one takes some milliseconds.
class Tokenizer {
 public:
  /// `unicode` must outlive the tokenizer.
  explicit Tokenizer(const Unicode& unicode) : unicode_(unicode) {}

  /// `pad_id` is kEndToken for CLIP and 0 for OpenCLIP. Token 0 is "!", and transformers never merges a padding
  /// token with its neighbours, so the choice also changes how exclamation marks are read.
  EncodedPrompt encode(std::string_view prompt, int32_t pad_id, int length = kContextLength) const;

  /// All of the text's tokens, with no start, end or padding.
  std::vector<int32_t> tokenize(std::string_view text, int32_t pad_id) const;

  const Unicode& unicode() const { return unicode_; }

 private:
  const Unicode& unicode_;
  Vocabulary vocabulary_;
};

}  // namespace sfumato::text
