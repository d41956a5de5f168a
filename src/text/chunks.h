#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sfumato::text {

struct WeightedToken {
  int32_t id = 0;
  float weight = 1;

  auto operator<=>(const WeightedToken&) const = default;
};

/// What a text encoder reads at one time: the start token, some of a prompt, the end token and padding.
using Chunk = std::vector<WeightedToken>;

/// Cuts a prompt's tokens into chunks where AUTOMATIC1111 does.
class Chunker {
 public:
  /// A chunk that fills up gives the next all that follows its last comma, if that comma is among so many last tokens.
  static constexpr size_t kCommaReach = 20;

  /// `length` counts the start and the end.
  Chunker(size_t length, int32_t pad_id) : length_(length), pad_id_(pad_id) {}

  /// The tokens of a prompt that one chunk holds.
  size_t room() const { return length_ - 2; }
  /// Any tokens past `room` are left out.
  Chunk wrap(std::span<const WeightedToken> tokens) const;

  /// Adds tokens that must share a chunk: one of a word's, or all of an embedding's.
  void add(std::span<const int32_t> ids, float weight);
  /// Ends the chunk, even an empty one.
  void end_chunk() { end_chunk_after(pending_.size()); }
  /// There is always at least one.
  std::vector<Chunk> finish() &&;

 private:
  void end_chunk_after(size_t tokens);

  size_t length_;
  int32_t pad_id_;
  std::vector<Chunk> chunks_;
  std::vector<WeightedToken> pending_;
  /// How many of those lead up to and include the last comma; zero if there is none to go back to.
  size_t through_comma_ = 0;
};

}  // namespace sfumato::text
