#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace sfumato::text {

inline constexpr int32_t kStartToken = 49406;
inline constexpr int32_t kEndToken = 49407;
inline constexpr int32_t kVocabularySize = 49408;

/// The merges, a line of "left right" for each, in order of rank.
std::string_view merge_lines();
/// Each token as tokenizers' files spell it, in order of id.
std::vector<std::string> token_spellings();

/// CLIP's byte-pair code. Its ids are the 256 bytes, the 256 bytes at the end of a word, a token for each merge in
/// order of rank, and the two tokens above.
class Vocabulary {
 public:
  Vocabulary();

  /// The tokens of one word, given as bytes. Time grows as n log n.
  std::vector<int32_t> encode_word(std::string_view word) const;

  /// How many bytes of text a token from `encode_word` stands for.
  int length_of(int32_t token) const { return lengths_[token]; }

 private:
  /// From a pair of tokens to the token that they merge to.
  std::unordered_map<uint32_t, int32_t> merges_;
  std::vector<uint8_t> lengths_;
};

}  // namespace sfumato::text
