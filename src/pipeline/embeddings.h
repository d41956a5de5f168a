#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/embedding.h"
#include "checkpoint/files.h"
#include "pipeline/request.h"
#include "text/syntax.h"

namespace sfumato::pipeline {

/// The textual inversions that a request's prompts may call, by name and in any letter case. They are small, so each
/// request reads them anew. A prompt only chooses among these: its words never become a path.
class Embeddings {
 public:
  Embeddings() = default;
  /// Reads the request's files and lists its folder. `files` may be null if it has neither, and must outlive this.
  Embeddings(const checkpoint::Files* files, const Request& request);

  /// Adds those that a LoRA carries. It must outlive this.
  void add_bundled(const formats::Archive& lora);

  /// Those that the user gave one by one, each with the name to suggest.
  struct Given {
    std::string name;
    const checkpoint::Embedding* embedding;
  };
  const std::vector<Given>& given() const { return given_; }

  /// Where a text calls one.
  struct Mention {
    size_t begin = 0;
    size_t end = 0;
    /// In lower case. Empty if `embedding:` is followed by no known name.
    std::string name;
  };
  /// In order. The longest name wins, and it must not be part of a longer word.
  std::vector<Mention> find_mentions(const std::string& text, const text::Reader& reader, bool is_literal) const;

  /// The first of that name that suits the model, or else the last. All but the given ones are read only now.
  const checkpoint::Embedding& open(const std::string& name, const checkpoint::ModelSpec& model);

 private:
  /// A file of its own, or the tensors of a LoRA that start with `prefix`.
  struct Entry {
    std::string path;
    const formats::Archive* lora = nullptr;
    std::string prefix;
    std::optional<checkpoint::Embedding> embedding;
  };

  Entry& add(Entry entry);
  void add_file(const std::string& path);
  void add_folder(const std::string& folder);
  void add_name(std::string_view name, Entry& entry);
  checkpoint::Embedding read(const std::string& path) const;
  /// Of the longest name that `text` has from `begin` on, or zero.
  size_t name_length(std::string_view text, size_t begin, const text::Reader& reader) const;

  const checkpoint::Files* files_ = nullptr;
  /// Pointers to these stay valid, even through a move.
  std::vector<std::unique_ptr<Entry>> entries_;
  std::map<std::string, std::vector<Entry*>, std::less<>> by_name_;
  std::vector<Given> given_;
};

}  // namespace sfumato::pipeline
