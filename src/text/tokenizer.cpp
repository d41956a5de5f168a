#include "text/tokenizer.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/error.h"

namespace sfumato::text {
namespace {

using Kind = Unicode::Kind;

/// Text that is one token wherever it appears, even inside a word.
struct Special {
  std::u32string_view text;
  int32_t id;
};
constexpr int32_t kExclamationMark = 0;
constexpr Special kSpecials[] = {
    {U"<|startoftext|>", kStartToken}, {U"<|endoftext|>", kEndToken}, {U"!", kExclamationMark}};

constexpr std::u32string_view kContractions[] = {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"};

/// The tokens of a text, and where each came from.
class Reading {
 public:
  Reading(const Unicode& unicode, const Vocabulary& vocabulary, std::string_view text, int32_t pad_id)
      : unicode_(unicode), vocabulary_(vocabulary), pad_id_(pad_id) {
    ensure(pad_id == kEndToken || pad_id == kExclamationMark, "no CLIP tokenizer pads with {}", pad_id);
    const std::u32string normalized = unicode.normalize(text);
    for (std::u32string_view rest = normalized; !rest.empty();) {
      const std::u32string_view piece = rest.substr(0, piece_length(rest));
      add(piece);
      rest.remove_prefix(piece.size());
    }
  }

  const std::vector<int32_t>& ids() const { return ids_; }

  /// The normalised text from a token on. A token may start inside a character, which is then kept whole.
  std::string text_from(size_t token) const {
    size_t start = starts_[token];
    while ((text_[start] & 0xc0) == 0x80) --start;
    return text_.substr(start, text_.find_last_not_of(' ') + 1 - start);
  }

 private:
  std::optional<Special> special_at(std::u32string_view text) const {
    for (const Special& special : kSpecials) {
      if ((special.id != kExclamationMark || special.id == pad_id_) && text.starts_with(special.text)) return special;
    }
    return std::nullopt;
  }

  /// A piece is a special token, a contraction, one digit, or a run of letters, of spaces or of anything else.
  size_t piece_length(std::u32string_view text) const {
    if (const auto special = special_at(text)) return special->text.size();
    for (const std::u32string_view contraction : kContractions) {
      if (text.starts_with(contraction)) return contraction.size();
    }
    const Kind kind = unicode_.kind(text[0]);
    if (kind == Kind::Number) return 1;
    size_t length = 1;
    while (length < text.size() && unicode_.kind(text[length]) == kind && !special_at(text.substr(length))) ++length;
    return length;
  }

  void add(std::u32string_view piece) {
    if (unicode_.kind(piece[0]) == Kind::Space) {
      text_ += ' ';
      return;
    }
    const std::string bytes = unicode_.to_utf8(piece);
    size_t start = text_.size();
    text_ += bytes;
    if (const auto special = special_at(piece)) {
      ids_.push_back(special->id);
      starts_.push_back(start);
      return;
    }
    for (const int32_t id : vocabulary_.encode_word(bytes)) {
      ids_.push_back(id);
      starts_.push_back(start);
      start += vocabulary_.length_of(id);
    }
  }

  const Unicode& unicode_;
  const Vocabulary& vocabulary_;
  int32_t pad_id_;
  std::string text_;
  std::vector<int32_t> ids_;
  std::vector<size_t> starts_;
};

}  // namespace

std::vector<int32_t> Tokenizer::tokenize(std::string_view text, int32_t pad_id) const {
  return Reading(unicode_, vocabulary_, text, pad_id).ids();
}

EncodedPrompt Tokenizer::encode(std::string_view prompt, int32_t pad_id, int length) const {
  ensure(length >= 2, "{} tokens leave no room for the start and the end", length);
  const Reading reading(unicode_, vocabulary_, prompt, pad_id);
  const std::span<const int32_t> all = reading.ids();
  const std::span<const int32_t> kept = all.first(std::min<size_t>(all.size(), length - 2));

  EncodedPrompt encoded{.ids = {kStartToken}, .cut_tokens = static_cast<int>(all.size() - kept.size())};
  encoded.ids.insert(encoded.ids.end(), kept.begin(), kept.end());
  encoded.ids.push_back(kEndToken);
  encoded.ids.resize(length, pad_id);
  encoded.end_position = static_cast<int>(std::ranges::find(encoded.ids, kEndToken) - encoded.ids.begin());
  if (encoded.cut_tokens > 0) encoded.cut_text = reading.text_from(kept.size());
  return encoded;
}

}  // namespace sfumato::text
