#include "text/vocabulary.h"

#include <array>
#include <functional>
#include <queue>
#include <string>
#include <utility>

#include "base/error.h"

namespace sfumato::text {
namespace {

/// Lines of "left right".
constexpr char kMerges[] =
#include "clip_merges.inc"
    ;

constexpr int32_t kBytes = 256;
constexpr std::string_view kEndOfWord = "</w>";

constexpr bool is_printable(int byte) { return (byte >= 0x21 && byte <= 0x7e) || (byte >= 0xa1 && byte != 0xad); }

/// Each byte's token. Those that are printable in Latin-1 come first.
constexpr std::array<uint8_t, kBytes> kByteTokens = [] {
  std::array<uint8_t, kBytes> tokens{};
  int next = 0;
  for (const bool printable : {true, false}) {
    for (int byte = 0; byte < kBytes; ++byte) {
      if (is_printable(byte) == printable) tokens[byte] = next++;
    }
  }
  return tokens;
}();

/// The merges spell a printable byte as its Latin-1 character, and the others as U+0100 onward, in UTF-8.
std::unordered_map<std::string, int32_t> spellings_of_bytes() {
  std::unordered_map<std::string, int32_t> tokens(kVocabularySize);
  int stand_in = 0x100;
  for (int byte = 0; byte < kBytes; ++byte) {
    const int character = is_printable(byte) ? byte : stand_in++;
    const std::string spelling = character < 0x80 ? std::string{static_cast<char>(character)}
                                                  : std::string{static_cast<char>(0xc0 | character >> 6),
                                                                static_cast<char>(0x80 | (character & 0x3f))};
    tokens[spelling] = kByteTokens[byte];
    tokens[spelling + std::string(kEndOfWord)] = kByteTokens[byte] + kBytes;
  }
  return tokens;
}

uint32_t pair_key(int32_t left, int32_t right) { return static_cast<uint32_t>(left) << 16 | right; }

/// Takes the first line off `lines`.
std::pair<std::string, std::string> take_merge(std::string_view& lines) {
  const std::string_view line = lines.substr(0, lines.find('\n'));
  lines.remove_prefix(line.size() + 1);
  const size_t space = line.find(' ');
  return {std::string(line.substr(0, space)), std::string(line.substr(space + 1))};
}

}  // namespace

std::string_view merge_lines() { return {kMerges, sizeof kMerges - 1}; }

std::vector<std::string> token_spellings() {
  std::vector<std::string> spellings(2 * kBytes);
  for (const auto& [spelling, token] : spellings_of_bytes()) spellings[token] = spelling;
  for (std::string_view rest = merge_lines(); !rest.empty();) {
    const auto [left, right] = take_merge(rest);
    spellings.push_back(left + right);
  }
  spellings.insert(spellings.end(), {"<|startoftext|>", "<|endoftext|>"});
  return spellings;
}

Vocabulary::Vocabulary() : merges_(kVocabularySize), lengths_(2 * kBytes, 1) {
  std::unordered_map<std::string, int32_t> tokens = spellings_of_bytes();
  for (std::string_view rest = merge_lines(); !rest.empty();) {
    const auto [left, right] = take_merge(rest);
    const int32_t left_token = tokens.at(left);
    const int32_t right_token = tokens.at(right);
    const auto token = static_cast<int32_t>(lengths_.size());
    tokens.emplace(left + right, token);
    merges_.emplace(pair_key(left_token, right_token), token);
    lengths_.push_back(lengths_[left_token] + lengths_[right_token]);
  }
  ensure(lengths_.size() == kStartToken, "the merges give {} tokens", lengths_.size());
}

std::vector<int32_t> Vocabulary::encode_word(std::string_view word) const {
  if (word.empty()) return {};
  // A token sits at its first byte, so the next one is its length away.
  constexpr int32_t kAbsorbed = -1;
  std::vector<int32_t> tokens(word.size());
  for (size_t i = 0; i < word.size(); ++i) tokens[i] = kByteTokens[static_cast<uint8_t>(word[i])];
  tokens.back() += kBytes;

  const auto merge_at = [&](size_t at) {
    if (tokens[at] == kAbsorbed) return kAbsorbed;
    const size_t next = at + length_of(tokens[at]);
    const auto found = next < tokens.size() ? merges_.find(pair_key(tokens[at], tokens[next])) : merges_.end();
    return found == merges_.end() ? kAbsorbed : found->second;
  };

  // Merged tokens are numbered by rank, so the lowest goes first, and the leftmost among equals.
  using Candidate = std::pair<int32_t, size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](size_t at) {
    if (const int32_t merged = merge_at(at); merged != kAbsorbed) candidates.emplace(merged, at);
  };
  for (size_t at = 0; at < tokens.size(); ++at) consider(at);

  while (!candidates.empty()) {
    auto [merged, at] = candidates.top();
    candidates.pop();
    if (merge_at(at) != merged) continue;  // An earlier merge took one of the pair.
    tokens[at + length_of(tokens[at])] = kAbsorbed;
    tokens[at] = merged;
    consider(at);
    if (at == 0) continue;
    while (tokens[--at] == kAbsorbed) {
    }
    consider(at);
  }
  std::erase(tokens, kAbsorbed);
  return tokens;
}

}  // namespace sfumato::text
