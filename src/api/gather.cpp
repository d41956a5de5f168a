#include "api/gather.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "adapters/adapter.h"
#include "adapters/folder.h"
#include "adapters/tags.h"
#include "api/file_search.h"
#include "api/fingerprint.h"
#include "api/host_files.h"
#include "api/locate.h"
#include "base/ascii.h"
#include "base/error.h"
#include "formats/json.h"
#include "formats/tensor_file.h"
#include "image/file.h"
#include "image/parameters.h"
#include "os/file.h"
#include "pipeline/upscaler_names.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using pipeline::Hires;
using pipeline::Source;
using Paths = std::vector<std::string>;

raster::Image read_pixels(const std::string& path) { return image::read_picture(*os::open_file(path)).image; }

/// A file that is not the first again. Folders overlap, and hold links and copies.
std::optional<std::string> rival_in(const Paths& namesakes) {
  for (const std::string& path : namesakes) {
    if (std::error_code ignored; fs::equivalent(path, namesakes.front(), ignored)) continue;
    const std::string fingerprint = fingerprint_of(path);
    if (fingerprint.empty() || fingerprint != fingerprint_of(namesakes.front())) return path;
  }
  return std::nullopt;
}

std::string hint_for(std::string_view flag, const Paths& namesakes) {
  return namesakes.empty() ? std::string(flag) : fmt::format("{}; {} is not the same", flag, namesakes.front());
}

class Gatherer {
 public:
  Gatherer(const Original& original, const Search& search, Request& request, const Listener& listener)
      : record_(original.record), names_(record_.provenance), request_(request), listener_(listener) {
    for (const std::string& folder : search.folders) files_.add_tree("--model-dir", folder);
    files_.add_folder(original.path.parent_path());
  }

  /// Each as "Name: value (give --flag)".
  const std::vector<std::string>& missing() const { return missing_; }

  void find_model(Options& options) {
    Overrides& parts = options.overrides;
    // The built-in model is a folder, so it has no hash.
    if (options.model.empty() && names_.model == kDemoModel && !names_.model_hash) options.model = kDemoModel;
    if (options.model.empty() && (!names_.model.empty() || names_.unet.empty())) {
      choose({"Model", names_.model, "--model"}, with_model_hash(files_.find_weights(names_.model)), options.model);
    }
    if (names_.vae) find_weights("VAE", *names_.vae, "--vae", parts.vae);
    find_if_named("UNet", names_.unet, "--unet", parts.unet);
    find_if_named("Text encoder", names_.text_encoder, "--text-encoder", parts.text_encoder);
    find_if_named("Text encoder 2", names_.text_encoder_2, "--text-encoder-2", parts.text_encoder_2);
  }

  void find_networks() {
    find_if_named("TAESD", names_.tiny_vae, "--taesd", request_.tiny_vae);
    if (record_.request.refiner && !find_weights("Refiner", names_.refiner, "--refiner", request_.refiner->path)) {
      request_.refiner.reset();
    }
    Paths upscalers = files_.find_weights(names_.upscaler);
    if (upscalers.empty()) upscalers = files_.find_weights(pipeline::upscaler_file(names_.upscaler));
    if (auto& hires = request_.hires;
        hires && hires->upscaler == Hires::Upscaler::Network &&
        !choose({"Hires upscaler", names_.upscaler, "--upscaler"}, upscalers, hires->path)) {
      hires->upscaler = Hires::Upscaler::Lanczos;
    }
  }

  void find_pictures(PictureFiles& pictures) {
    if (record_.request.strength &&
        !find_picture("Init image", names_.init_image, "--init-image", pictures.init_image)) {
      request_.strength.reset();
    }
    const auto as_mask = [](const std::string& path) { return read_mask(path); };
    if (record_.request.mask &&
        (!find_picture("Mask", names_.mask, "--mask", pictures.mask, as_mask) || pictures.init_image.empty())) {
      request_.mask.reset();
      pictures.mask.clear();
    }
    pictures.controls.resize(request_.controls.size());
    size_t place = 0;
    for (size_t index = 0; index < names_.controls.size(); ++index) {
      const auto& [network, picture] = names_.controls[index];
      const bool has_network = choose({"ControlNet", network, "--controlnet", index}, files_.find_weights(network),
                                      request_.controls[place].path);
      if (find_picture("Control image", picture, "--control-image", pictures.controls[place]) && has_network) {
        ++place;
        continue;
      }
      request_.controls.erase(request_.controls.begin() + place);
      pictures.controls.erase(pictures.controls.begin() + place);
    }
  }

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
      Paths namesakes = files_.find_weights(name);
      if (namesakes.empty()) namesakes = teaching(name, "learned_embeds");
      std::string path;
      if (!choose({"Embedding", name, "--embedding or --embeddings-dir"}, namesakes, path)) continue;
      request_.embeddings.push_back(path);
      for (const std::string& second : teaching(name, "learned_embeds_2")) {
        if (fs::path(second).parent_path() == fs::path(path).parent_path()) request_.embeddings.push_back(second);
      }
    }
  }

 private:
  /// A file of weights that the text names.
  struct Wanted {
    std::string_view setting;
    std::string_view name;
    std::string_view flag;
    /// Which, where there may be several.
    std::optional<size_t> index;
  };

  /// Our text has those of --lora in its prompt too, so a user who replaces that may never have seen their tags.
  void warn_of_lost_loras() const {
    if (names_.version.empty() || record_.predates_prompt_syntax || record_.request.literal_prompt) return;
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
    const Wanted wanted{"LoRA", tag.name, "--lora or --lora-dir", index};
    std::string path = in_lora_folder(tag.name);
    if (!path.empty() && !is_recorded(wanted, path)) path.clear();
    if (path.empty() && !choose(wanted, loras_called(tag.name), path)) return false;
    request_.loras.push_back({path, tag.unet_scale, tag.text_scale, tag.name});
    return true;
  }

  Paths loras_called(const std::string& name) const {
    FileSearch search = files_;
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
    Paths found = files_.find_weights(file_name);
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

  /// `path` is the user's, or else empty.
  bool find_weights(std::string_view setting, const std::string& name, std::string_view flag, std::string& path) {
    return choose({setting, name, flag}, files_.find_weights(name), path);
  }

  /// Empty if the text has none.
  std::string fingerprint_for(const Wanted& wanted) const {
    const std::string role =
        wanted.index ? fmt::format("{} {}", wanted.setting, *wanted.index) : std::string(wanted.setting);
    const auto found = std::ranges::find(names_.fingerprints, role, &formats::NamedValues::value_type::first);
    return found == names_.fingerprints.end() ? "" : found->second;
  }

  bool is_recorded(const Wanted& wanted, const std::string& path) const {
    const std::string fingerprint = fingerprint_for(wanted);
    return fingerprint.empty() || fingerprint == fingerprint_of(path);
  }

  /// Hashing takes seconds, so it is done only where there is a choice.
  Paths with_model_hash(Paths namesakes) const {
    if (!names_.model_hash || !rival_in(namesakes)) return namesakes;
    for (const std::string& path : namesakes) {
      if (host_files_.kind(path) != HostFiles::Kind::File) continue;
      const auto hash =
          image::model_hash(*host_files_.open(path), [&] { return listener_.cancelled && listener_.cancelled(); });
      listener_.check_cancelled();
      if (hash == names_.model_hash) return {path};
    }
    return namesakes;
  }

  /// Takes the namesake that has the recorded fingerprint, or else the first. `path` is the user's, or else empty.
  bool choose(const Wanted& wanted, const Paths& namesakes, std::string& path) {
    if (!path.empty()) return true;
    const auto same =
        std::ranges::find_if(namesakes, [&](const std::string& each) { return is_recorded(wanted, each); });
    if (same != namesakes.end()) path = *same;
    if (const auto rival = rival_in(namesakes); rival && fingerprint_for(wanted).empty()) {
      listener_.tell(Message::Kind::Warning,
                     fmt::format("{} could also be {}. If it is, give {}.", shown_setting(wanted.setting, wanted.name),
                                 *rival, wanted.flag));
    }
    return settle(wanted.setting, wanted.name, hint_for(wanted.flag, namesakes), path);
  }

  void find_if_named(std::string_view setting, const std::string& name, std::string_view flag, std::string& path) {
    if (!name.empty()) find_weights(setting, name, flag, path);
  }

  /// A file of that name counts only if it still has the same pixels.
  bool find_picture(std::string_view setting, const Source& source, std::string_view flag, std::string& path,
                    raster::Image (*read)(const std::string&) = read_pixels) {
    if (!path.empty()) return true;
    const std::vector<std::string> namesakes = files_.find_files(source.name);
    const auto same = std::ranges::find_if(namesakes, [&](const std::string& file) {
      return image::format_of(*os::open_file(file)) && pipeline::pixel_hash(read(file)) == source.hash;
    });
    if (same != namesakes.end()) path = *same;
    return settle(setting, source.name, hint_for(flag, namesakes), path);
  }

  bool settle(std::string_view setting, std::string_view name, std::string_view flag, const std::string& found) {
    if (found.empty()) {
      missing_.push_back(
          fmt::format("{} (give {})", name.empty() ? std::string(setting) : shown_setting(setting, name), flag));
    } else {
      listener_.tell(Message::Kind::Note, fmt::format("Using {} {}", flag.substr(0, flag.find_first_of(" ;")), found));
    }
    return !found.empty();
  }

  const pipeline::Record& record_;
  const pipeline::Provenance& names_;
  Request& request_;
  const Listener& listener_;
  const HostFiles host_files_{};
  FileSearch files_;
  std::optional<adapters::Folder> lora_folder_;
  std::vector<std::string> missing_;
};

}  // namespace

std::string shown_setting(std::string_view name, std::string_view value) {
  constexpr size_t kLongest = 80;
  const auto abridged = [](std::string_view text) {
    return text.size() <= kLongest ? std::string(text) : repair_utf8(text.substr(0, kLongest)) + "...";
  };
  return formats::named_values_text({{abridged(name), abridged(value)}});
}

std::vector<std::string> gather_files(const Original& original, const Search& search, Options& options,
                                      Request& request, PictureFiles& pictures, const Listener& listener) {
  Gatherer gatherer(original, search, request, listener);
  gatherer.find_model(options);
  gatherer.find_loras();
  gatherer.find_embeddings();
  gatherer.find_networks();
  gatherer.find_pictures(pictures);
  return gatherer.missing();
}

}  // namespace sfumato::api
