#include "text/chunks.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/vocabulary.h"

namespace sfumato::text {
namespace {

constexpr int32_t kCommaToken = 267;

}  // namespace

Chunk Chunker::wrap(std::span<const WeightedToken> tokens) const {
  tokens = tokens.first(std::min(tokens.size(), room()));
  Chunk chunk{{kStartToken}};
  chunk.insert(chunk.end(), tokens.begin(), tokens.end());
  chunk.push_back({kEndToken});
  chunk.resize(length_, {pad_id_});
  return chunk;
}

void Chunker::add(std::span<const int32_t> ids, float weight) {
  ensure(!ids.empty() && ids.size() <= room(), "{} tokens cannot share a chunk", ids.size());
  const bool is_full = pending_.size() == room();
  if (ids.front() == kCommaToken) {
    through_comma_ = pending_.size() + 1;
  } else if (is_full && through_comma_ > 0 && room() - through_comma_ < kCommaReach) {
    end_chunk_after(through_comma_);
  }
  if (pending_.size() + ids.size() > room()) end_chunk();
  for (const int32_t id : ids) pending_.push_back({id, weight});
}

std::vector<Chunk> Chunker::finish() && {
  if (!pending_.empty() || chunks_.empty()) end_chunk();
  return std::move(chunks_);
}

void Chunker::end_chunk_after(size_t tokens) {
  chunks_.push_back(wrap(std::span(pending_).first(tokens)));
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<std::ptrdiff_t>(tokens));
  through_comma_ = 0;
}

}  // namespace sfumato::text
