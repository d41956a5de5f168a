#include "api/gather_adapters.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "adapters/adapter.h"
#include "adapters/folder.h"
#include "adapters/tags.h"
#include "api/host_files.h"
#include "base/ascii.h"
#include "base/error.h"
#include "formats/json.h"
#include "formats/tensor_file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using Paths = Namesakes::Paths;

class AdapterGatherer {
 public:
  AdapterGatherer(const pipeline::Record& record, Namesakes& found, Request& request, const Listener& listener)
      : record_(record), found_(found), request_(request), listener_(listener) {}

  /// Each becomes one of the request's LoRAs, or else its tag is dropped.
  void find_loras() {
    const bool reads_tags = !request_.literal_prompt && request_.prompt == record_.request.prompt;
    const adapters::TaggedPrompt prompt = reads_tags ? adapters::take_tags(request_.prompt) : adapters::TaggedPrompt();
    const std::vector<pipeline::Lora> given = request_.loras;
    std::string kept;
    bool keeps_all = true;
    size_t index = 0;
    for (const adapters::Tag& tag : prompt.tags) {
      const bool stands = find_lora(tag, index++, given);
      if (stands) kept += " " + tag.text();
      keeps_all = keeps_all && stands;
    }
    if (request_.prompt != record_.request.prompt) warn_of_lost_loras();
    if (!keeps_all) request_.prompt = prompt.words + kept;
    for (const adapters::Tag& tag : adapters::take_tags(record_.lora_tags).tags) find_lora(tag, index++, given);
  }

  void find_embeddings() {
    // Files may hold embeddings of any name.
    if (!request_.embeddings.empty()) return;
    FileSearch own_folder;
    if (!request_.embedding_folder.empty()) own_folder.add_tree("--embeddings-dir", request_.embedding_folder);
    const std::string prompts = ascii_lower(request_.prompt + "\n" + request_.negative_prompt.value_or(""));
    for (const std::string& name : record_.embeddings) {
      // The search has subfolders' names as AUTOMATIC1111 writes them.
      std::string long_name = name;
      std::ranges::replace(long_name, '/', '_');
      if (prompts.find(ascii_lower(name)) == std::string::npos || !own_folder.find_weights(long_name).empty() ||
          is_in_lora(name))
        continue;
      Paths namesakes = found_.files().find_weights(name);
      if (namesakes.empty()) namesakes = teaching(name, "learned_embeds");
      std::string path;
      if (!found_.choose({"Embedding", name, "--embedding or --embeddings-dir"}, namesakes, path)) continue;
      request_.embeddings.push_back(path);
      for (const std::string& second : teaching(name, "learned_embeds_2")) {
        if (fs::path(second).parent_path() == fs::path(path).parent_path()) request_.embeddings.push_back(second);
      }
    }
  }

 private:
  /// Our text has those of --lora in its prompt too, so a user who replaces that may never have seen their tags.
  void warn_of_lost_loras() const {
    if (record_.provenance.version.empty() || record_.predates_prompt_syntax || record_.request.literal_prompt) return;
    const std::vector<adapters::Tag> kept =
        request_.literal_prompt ? std::vector<adapters::Tag>() : adapters::take_tags(request_.prompt).tags;
    for (const adapters::Tag& tag : adapters::take_tags(record_.request.prompt).tags) {
      const auto is_it = [&](const std::string& name) { return adapters::answers_to(name, tag.name); };
      if (std::ranges::any_of(kept, is_it, &adapters::Tag::name) ||
          std::ranges::any_of(request_.loras, is_it, &pipeline::Lora::path)) {
        continue;
      }
      listener_.tell(
          Message::Kind::Warning,
          fmt::format("the image's prompt has {}, and the new one does not. To keep that LoRA, give it with --lora.",
                      formats::json_string(tag.text())));
    }
  }

  /// Returns whether the tag stands as it is.
  bool find_lora(const adapters::Tag& tag, size_t index, const std::vector<pipeline::Lora>& given) {
    const auto own = std::ranges::find_if(
        given, [&](const pipeline::Lora& lora) { return adapters::answers_to(lora.path, tag.name); });
    if (own != given.end())
      return own->scale == tag.unet_scale && own->text_scale.value_or(own->scale) == tag.text_scale;
    const Namesakes::Wanted wanted{"LoRA", tag.name, "--lora or --lora-dir", index};
    std::string path = in_lora_folder(tag.name);
    if (!path.empty() && !found_.is_recorded(wanted, path)) path.clear();
    if (path.empty() && !found_.choose(wanted, loras_called(tag.name), path)) return false;
    request_.loras.push_back({path, tag.unet_scale, tag.text_scale, tag.name});
    return true;
  }

  Paths loras_called(const std::string& name) const {
    FileSearch search = found_.files();
    if (!request_.lora_folder.empty()) search.add_tree("--lora-dir", request_.lora_folder);
    return search.find_loras(name);
  }

  std::string in_lora_folder(const std::string& name) {
    if (request_.lora_folder.empty()) return {};
    if (!lora_folder_) lora_folder_.emplace(host_files_, request_.lora_folder);
    try {
      return lora_folder_->find(name);
    } catch (const Error& error) {
      if (error.fault() != Fault::Input) throw;
      return {};
    }
  }

  bool is_in_lora(const std::string& embedding) const {
    const std::string prefix = ascii_lower(fmt::format("{}{}.", adapters::kEmbeddingPrefix, embedding));
    return std::ranges::any_of(request_.loras, [&](const pipeline::Lora& lora) {
      return has_tensor(lora.path, [&](const std::string& tensor) { return tensor.starts_with(prefix); });
    });
  }

  /// diffusers gives every embedding's file the same name, and its tensor the word that calls it.
  Paths teaching(const std::string& word, std::string_view file_name) const {
    Paths found = found_.files().find_weights(file_name);
    std::erase_if(found, [&](const std::string& path) {
      return !has_tensor(path, [&](const std::string& tensor) { return tensor == ascii_lower(word); });
    });
    return found;
  }

  /// `is_it` is given names in lower case.
  bool has_tensor(const std::string& path, const std::function<bool(const std::string&)>& is_it) const {
    return host_files_.kind(path) == HostFiles::Kind::File &&
           std::ranges::any_of(formats::read_tensor_file(host_files_.open(path)).tensors,
                               [&](const auto& tensor) { return is_it(ascii_lower(tensor.first)); });
  }

  const pipeline::Record& record_;
  Namesakes& found_;
  Request& request_;
  const Listener& listener_;
  const HostFiles host_files_{};
  std::optional<adapters::Folder> lora_folder_;
};

}  // namespace

void gather_adapters(const pipeline::Record& record, Namesakes& namesakes, Request& request, const Listener& listener) {
  AdapterGatherer gatherer(record, namesakes, request, listener);
  // A LoRA may carry an embedding.
  gatherer.find_loras();
  gatherer.find_embeddings();
}

}  // namespace sfumato::api
