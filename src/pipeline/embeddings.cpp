#include "pipeline/embeddings.h"

#include <algorithm>

#include "adapters/adapter.h"
#include "base/ascii.h"
#include "base/error.h"
#include "checkpoint/listing.h"
#include "checkpoint/sources.h"
#include "formats/endings.h"
#include "formats/tensor_file.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::Embedding;
using checkpoint::Files;

/// What ComfyUI puts before a name. Here it is optional.
constexpr std::string_view kCall = "embedding:";
constexpr std::string_view kEndsOfName = ", \t\n\r";

std::string_view without_ending(std::string_view path) { return path.substr(0, path.rfind('.')); }

}  // namespace

Embeddings::Embeddings(const Files* files, const Request& request) : files_(files) {
  if (request.embeddings.empty() && request.embedding_folder.empty()) return;
  if (files == nullptr) fail(Fault::Input, "--embedding needs files, and there are none here. Leave it out.");
  for (const std::string& path : request.embeddings) add_file(path);
  if (!request.embedding_folder.empty()) add_folder(request.embedding_folder);
}

void Embeddings::add_file(const std::string& path) {
  if (const Files::Kind kind = files_->kind(path); kind != Files::Kind::File) {
    fail(Fault::Input, "--embedding {} {}.", path,
         kind == Files::Kind::Folder ? "is a folder. Give it to --embeddings-dir" : "does not exist. Check the path");
  }
  if (std::ranges::any_of(entries_, [&](const auto& entry) { return entry->path == path; })) return;
  Embedding embedding = read(path);
  for (const std::unique_ptr<Entry>& entry : entries_) {
    if (entry->embedding->absorb(embedding)) return;
  }
  Entry& entry = add({.path = path, .embedding = std::move(embedding)});
  const std::string_view file_name = checkpoint::base_name(path);
  const std::string& word = entry.embedding->word;
  for (const std::string_view name : {file_name, without_ending(file_name), std::string_view(word)}) {
    add_name(name, entry);
  }
  given_.push_back({word.empty() ? std::string(without_ending(file_name)) : word, &*entry.embedding});
}

void Embeddings::add_folder(const std::string& folder) {
  if (const Files::Kind kind = files_->kind(folder); kind != Files::Kind::Folder) {
    fail(Fault::Input, "--embeddings-dir {} {}.", folder,
         kind == Files::Kind::File ? "is a file. Give it to --embedding" : "does not exist. Check the path");
  }
  for (const std::string& path : checkpoint::files_under(*files_, folder)) {
    if (!formats::names_tensor_file(path)) continue;
    Entry& entry = add({.path = fmt::format("{}/{}", folder, path)});
    for (const std::string_view name : {checkpoint::base_name(path), std::string_view(path)}) {
      add_name(name, entry);
      add_name(without_ending(name), entry);
    }
  }
}

void Embeddings::add_bundled(const formats::Archive& lora) {
  const size_t start = adapters::kEmbeddingPrefix.size();
  std::string prefix;
  for (const auto& [name, tensor] : lora.tensors) {
    const size_t dot = name.starts_with(adapters::kEmbeddingPrefix) ? name.find('.', start) : std::string::npos;
    if (dot == std::string::npos || name.compare(0, dot + 1, prefix) == 0) continue;
    prefix = name.substr(0, dot + 1);
    add_name(name.substr(start, dot - start), add({.lora = &lora, .prefix = prefix}));
  }
}

Embeddings::Entry& Embeddings::add(Entry entry) {
  return *entries_.emplace_back(std::make_unique<Entry>(std::move(entry)));
}

void Embeddings::add_name(std::string_view name, Entry& entry) {
  if (!name.empty()) by_name_[ascii_lower(std::string(name))].push_back(&entry);
}

Embedding Embeddings::read(const std::string& path) const {
  return checkpoint::read_embedding(formats::read_tensor_file(files_->open(path)));
}

size_t Embeddings::name_length(std::string_view text, size_t begin, const text::Reader& reader) const {
  size_t longest = 0;
  for (size_t length = 1; begin + length <= text.size(); ++length) {
    const std::string_view start = text.substr(begin, length);
    const auto next = by_name_.lower_bound(start);
    if (next == by_name_.end() || !next->first.starts_with(start)) break;
    if (next->first == start && reader.is_boundary(text, begin + length)) longest = length;
  }
  return longest;
}

std::vector<Embeddings::Mention> Embeddings::find_mentions(const std::string& text, const text::Reader& reader,
                                                           bool is_literal) const {
  const std::string lower = ascii_lower(text);
  const auto mention_at = [&](size_t begin) -> Mention {
    const bool is_call = !is_literal && text.compare(begin, kCall.size(), kCall) == 0;
    const size_t name = begin + (is_call ? kCall.size() : 0);
    const size_t length = name_length(lower, name, reader);
    if ((!is_call && length == 0) || !reader.is_boundary(text, begin)) return {begin, begin};
    const size_t word_end = is_call ? std::min(text.find_first_of(kEndsOfName, name), text.size()) : name;
    if (length > 0 && name + length >= word_end) return {begin, name + length, lower.substr(name, length)};
    return {begin, word_end > name ? word_end : begin};
  };

  std::vector<Mention> mentions;
  for (size_t at = 0; at < text.size();) {
    Mention mention = mention_at(at);
    at = std::max(mention.end, at + 1);
    if (mention.end > mention.begin) mentions.push_back(std::move(mention));
  }
  return mentions;
}

const Embedding& Embeddings::open(const std::string& name, const checkpoint::ModelSpec& model) {
  const std::vector<Entry*>& namesakes = by_name_.at(name);
  for (Entry* entry : namesakes) {
    if (!entry->embedding) {
      entry->embedding = entry->lora ? checkpoint::read_embedding(*entry->lora, entry->prefix) : read(entry->path);
    }
    if (!entry->embedding->matrices_for(model).empty()) return *entry->embedding;
  }
  return *namesakes.back()->embedding;
}

}  // namespace sfumato::pipeline
