#include "pipeline/prompts.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "text/prompt.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::Embedding;
using checkpoint::TextEncoderSpec;
using text::Chunk;
using text::Chunker;
using text::Reader;

/// A prompt could call thousands of embeddings that are not there.
constexpr size_t kMostMessages = 100;

/// The first words of UTF-8 text.
std::string opening_of(const std::string& text) {
  size_t end = 60;
  if (text.size() <= end) return text;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

/// Plain words, or a call to an embedding.
struct Piece {
  std::string text;
  /// The embedding's.
  std::vector<int32_t> ids;
};

class PromptReader {
 public:
  PromptReader(const checkpoint::ModelSpec& spec, const text::Tokenizer& tokenizer, Embeddings& embeddings,
               const PromptRequest& request, std::vector<Message>& messages, Prompts& result)
      : spec_(spec),
        tokenizer_(tokenizer),
        embeddings_(embeddings),
        request_(request),
        messages_(messages),
        result_(result) {}

  void run() {
    for (const Embeddings::Given& given : embeddings_.given()) {
      if (!given.embedding->matrices_for(spec_).empty()) continue;
      fail(Fault::Input, "{}. Give --embedding one that was made for this model.",
           given.embedding->explain_mismatch(spec_));
    }
    result_.encoders = spec_.text_encoders;
    result_.added_vectors.resize(spec_.text_encoders.size());
    read_positive({tokenizer_.unicode(), "--prompt"});
    if (request_.guided) read_negative({tokenizer_.unicode(), "--negative-prompt"});

    for (const auto& [name, embedding] : embeddings_.given()) {
      if (ids_.contains(embedding) || is_written(*embedding)) continue;
      warn(fmt::format("--embedding {} has no effect. To use it, write {} in a prompt.", embedding->source, name));
    }
  }

 private:
  /// Even where this pass does not read it: in an edit that is for another, or in a negative prompt with no guidance.
  bool is_written(const Embedding& embedding) {
    const std::string both = fmt::format("{}\n{}", request_.prompt, request_.negative_prompt.value_or(""));
    return std::ranges::any_of(embeddings_.find_mentions(both, {tokenizer_.unicode()}, request_.literal),
                               [&](const Embeddings::Mention& mention) {
                                 return !mention.name.empty() && &embeddings_.open(mention.name, spec_) == &embedding;
                               });
  }

  void read_positive(const Reader& reader) {
    const std::string& prompt = request_.prompt;
    result_.positives = request_.literal ? std::vector{read_literally(prompt, reader)}
                                         : read_parts(text::parse_prompt(prompt, request_.timeline, reader), reader);
    if (request_.guided) return;

    // With no negative prediction to measure them from, the parts are averaged.
    double total = 0;
    for (const Prompts::Part& part : result_.positives) total += part.weight;
    if (total <= 0) {
      reader.refuse(fmt::format("has AND weights that add up to {:g}, which needs guidance", total),
                    "Raise them or --cfg-scale");
    }
    for (Prompts::Part& part : result_.positives) part.weight /= total;
  }

  void read_negative(const Reader& reader) {
    result_.has_zero_negative = !request_.negative_prompt && spec_.zero_negative.value;
    if (result_.has_zero_negative) return;
    const std::string prompt = request_.negative_prompt.value_or("");
    result_.negative =
        request_.literal ? read_literally(prompt, reader)
                         : read_parts({text::parse_negative_prompt(prompt, request_.timeline, reader)}, reader).front();
  }

  std::vector<Prompts::Part> read_parts(const std::vector<text::Subprompt>& subprompts, const Reader& reader) {
    std::vector<Prompts::Part> parts;
    size_t texts = 0;
    size_t longest = 0;
    for (const text::Subprompt& subprompt : subprompts) {
      Prompts::Part& part = parts.emplace_back(Prompts::Part{.weight = subprompt.weight, .at_step = subprompt.at_step});
      size_t chunks = 0;
      for (const text::Wording& wording : subprompt.versions) {
        chunks = std::max(chunks, part.versions.emplace_back(read_wording(wording, reader)).size());
        longest = std::max(longest, chunks);
        if (++texts * longest <= kMaxChunksInAll) continue;
        reader.refuse(fmt::format("turns into more than {} chunks of text in all", kMaxChunksInAll),
                      "Shorten it, use fewer of AND, [a:b:when] and [a|b]");
      }
      for (std::vector<size_t>& version : part.versions) {
        while (version.size() < chunks) version.push_back(index_of({}));
      }
    }
    return parts;
  }

  std::vector<size_t> read_wording(const text::Wording& wording, const Reader& reader) {
    if (wording.has_unclosed_bracket) {
      warn(
          fmt::format("{} has a bracket that is never closed, so its weight runs to the end. Close it, or write \\( "
                      "or \\[ for the character.",
                      reader.flag));
    }
    check_length(wording.sections.size() - 1, reader);
    // The encoders count an exclamation mark differently, so each has its own chunks.
    std::vector<Prompts::Passage> passages;
    for (size_t encoder = 0; encoder < spec_.text_encoders.size(); ++encoder) {
      std::vector<Chunk> chunks = cut(wording, spec_.text_encoders[encoder], reader);
      check_length(chunks.size(), reader);
      passages.resize(std::max(passages.size(), chunks.size()), Prompts::Passage(spec_.text_encoders.size()));
      for (size_t index = 0; index < chunks.size(); ++index) passages[index][encoder] = std::move(chunks[index]);
    }
    std::vector<size_t> indices;
    indices.reserve(passages.size());
    for (Prompts::Passage& passage : passages) indices.push_back(index_of(std::move(passage)));
    return indices;
  }

  static void check_length(size_t chunks, const Reader& reader) {
    if (chunks <= kMaxChunks) return;
    reader.refuse(fmt::format("takes {} chunks of 75 tokens, and the limit is {}", chunks, kMaxChunks), "Shorten it");
  }

  std::vector<Chunk> cut(const text::Wording& wording, const TextEncoderSpec& encoder, const Reader& reader) {
    Chunker chunker = chunker_for(encoder);
    for (const text::Section& section : wording.sections) {
      if (&section != &wording.sections.front()) chunker.end_chunk();
      for (const text::Phrase& phrase : section) {
        const auto weight = static_cast<float>(phrase.weight);
        for (const Piece& piece : split(phrase.text, reader)) {
          if (piece.ids.empty()) {
            for (const int32_t id : tokenizer_.tokenize(piece.text, encoder.pad_token.value)) {
              chunker.add({&id, 1}, weight);
            }
          } else {
            chunker.add(piece.ids, weight);
          }
        }
      }
    }
    return std::move(chunker).finish();
  }

  /// As diffusers does: no syntax, and one chunk.
  Prompts::Part read_literally(const std::string& prompt, const Reader& reader) {
    const std::vector<Piece> pieces = split(prompt, reader);
    Prompts::Passage passage;
    size_t most_cut = 0;
    std::string warning;
    for (const TextEncoderSpec& encoder : spec_.text_encoders) {
      const Chunker chunker = chunker_for(encoder);
      const int32_t pad = encoder.pad_token.value;
      std::vector<text::WeightedToken> tokens;
      std::string cut_text;
      for (const Piece& piece : pieces) {
        const size_t before = tokens.size();
        for (const int32_t id : piece.ids.empty() ? tokenizer_.tokenize(piece.text, pad) : piece.ids) {
          tokens.push_back({id});
        }
        if (tokens.size() <= chunker.room()) continue;
        const bool is_divided = piece.ids.empty() && before < chunker.room();
        cut_text += is_divided ? tokenizer_.encode(piece.text, pad, encoder.tokens - before).cut_text : piece.text;
      }
      passage.push_back(chunker.wrap(tokens));
      if (tokens.size() <= chunker.room() + most_cut) continue;
      most_cut = tokens.size() - chunker.room();
      warning = fmt::format("{} is too long: the model reads {} tokens, so {} more were cut: \"{}\"", reader.flag,
                            chunker.room(), most_cut, opening_of(cut_text));
    }
    if (most_cut > 0) warn(std::move(warning));
    return {.versions = {{index_of(std::move(passage))}}, .at_step = {0}};
  }

  std::vector<Piece> split(const std::string& text, const Reader& reader) {
    std::vector<Piece> pieces;
    size_t done = 0;
    for (const Embeddings::Mention& mention : embeddings_.find_mentions(text, reader, request_.literal)) {
      Piece call{text.substr(mention.begin, mention.end - mention.begin)};
      if (mention.name.empty()) {
        warn(
            fmt::format("{} calls {}, which was not found and is left out. Give it with --embedding or "
                        "--embeddings-dir.",
                        reader.flag, opening_of(call.text)));
      } else if (const Embedding& embedding = embeddings_.open(mention.name, spec_);
                 embedding.matrices_for(spec_).empty()) {
        warn(fmt::format("{}. \"{}\" is read as plain words.", embedding.explain_mismatch(spec_), call.text));
        continue;
      } else {
        if (!ids_.contains(&embedding)) result_.used_embeddings.push_back(mention.name);
        call.ids = ids_of(embedding);
      }
      pieces.push_back({text.substr(done, mention.begin - done)});
      if (!call.ids.empty()) pieces.push_back(std::move(call));
      done = mention.end;
    }
    pieces.push_back({text.substr(done)});
    return pieces;
  }

  const std::vector<int32_t>& ids_of(const Embedding& embedding) {
    std::vector<int32_t>& ids = ids_[&embedding];
    if (!ids.empty()) return ids;
    while (std::ssize(ids) < embedding.vectors) ids.push_back(next_id_++);
    auto added = result_.added_vectors.begin();
    for (const Embedding::Matrix& matrix : embedding.matrices_for(spec_)) {
      added->insert(added->end(), matrix.values.begin(), matrix.values.end());
      ++added;
    }
    return ids;
  }

  /// An encoder that has no chunk in the passage gets that of an empty prompt.
  size_t index_of(Prompts::Passage passage) {
    passage.resize(spec_.text_encoders.size());
    for (size_t encoder = 0; encoder < passage.size(); ++encoder) {
      if (passage[encoder].empty()) passage[encoder] = chunker_for(spec_.text_encoders[encoder]).wrap({});
    }
    const size_t index = std::ranges::find(result_.passages, passage) - result_.passages.begin();
    if (index == result_.passages.size()) result_.passages.push_back(std::move(passage));
    return index;
  }

  static Chunker chunker_for(const TextEncoderSpec& encoder) {
    return {static_cast<size_t>(encoder.tokens), encoder.pad_token.value};
  }

  void warn(std::string text) {
    if (messages_.size() >= kMostMessages || std::ranges::count(messages_, text, &Message::text) > 0) return;
    messages_.push_back({Message::Kind::Warning, std::move(text)});
  }

  const checkpoint::ModelSpec& spec_;
  const text::Tokenizer& tokenizer_;
  Embeddings& embeddings_;
  const PromptRequest& request_;
  std::vector<Message>& messages_;
  Prompts& result_;
  std::map<const Embedding*, std::vector<int32_t>> ids_;
  int32_t next_id_ = text::kVocabularySize;
};

}  // namespace

Prompts::Prompts(const checkpoint::ModelSpec& spec, const text::Tokenizer& tokenizer, Embeddings& embeddings,
                 const PromptRequest& request, std::vector<Message>& messages) {
  PromptReader(spec, tokenizer, embeddings, request, messages, *this).run();
}

int64_t Prompts::positive_tokens() const {
  return std::ranges::max_element(positives, {}, &Part::chunks)->chunks() * encoders.front().tokens;
}

int64_t Prompts::negative_tokens() const {
  return negative ? negative->chunks() * encoders.front().tokens : positive_tokens();
}

}  // namespace sfumato::pipeline
