#include "api/repeat.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "adapters/adapter.h"
#include "adapters/folder.h"
#include "adapters/tags.h"
#include "api/file_search.h"
#include "api/host_files.h"
#include "api/locate.h"
#include "base/ascii.h"
#include "base/error.h"
#include "formats/json.h"
#include "formats/tensor_file.h"
#include "image/file.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using pipeline::Hires;
using pipeline::Source;

/// On one line, and not too long for a message.
std::string shown(std::string_view name, std::string_view value) {
  constexpr size_t kLongest = 80;
  const auto abridged = [](std::string_view text) {
    return text.size() <= kLongest ? std::string(text) : repair_utf8(text.substr(0, kLongest)) + "...";
  };
  return formats::named_values_text({{abridged(name), abridged(value)}});
}

raster::Image read_pixels(const std::string& path) { return image::read_picture(*os::open_file(path)).image; }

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
    if (!names_.model.empty() || names_.unet.empty()) find_weights("Model", names_.model, "--model", options.model);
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
    if (auto& hires = request_.hires; hires && hires->upscaler == Hires::Upscaler::Network &&
                                      !find_weights("Hires upscaler", names_.upscaler, "--upscaler", hires->path)) {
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
    for (const auto& [network, picture] : names_.controls) {
      const bool has_network = find_weights("ControlNet", network, "--controlnet", request_.controls[place].path);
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
    for (const adapters::Tag& tag : prompt.tags) {
      const bool stands = find_lora(tag, given);
      if (stands) kept += " " + tag.text();
      keeps_all = keeps_all && stands;
    }
    if (request_.prompt != record_.request.prompt) warn_of_lost_loras();
    if (!keeps_all) request_.prompt = prompt.words + kept;
    for (const adapters::Tag& tag : adapters::take_tags(record_.lora_tags).tags) find_lora(tag, given);
  }

  void find_embeddings() {
    // Files may hold embeddings of any name.
    if (!request_.embeddings.empty()) return;
    FileSearch own_folder;
    if (!request_.embedding_folder.empty()) own_folder.add_tree("--embeddings-dir", request_.embedding_folder);
    const std::string prompts = ascii_lower(request_.prompt + "\n" + request_.negative_prompt.value_or(""));
    for (const std::string& name : record_.embeddings) {
      if (prompts.find(ascii_lower(name)) == std::string::npos || !own_folder.find_weights(name).empty() ||
          is_in_lora(name))
        continue;
      if (std::string path; find_weights("Embedding", name, "--embedding or --embeddings-dir", path))
        request_.embeddings.push_back(path);
    }
  }

 private:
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
  bool find_lora(const adapters::Tag& tag, const std::vector<pipeline::Lora>& given) {
    const auto own = std::ranges::find_if(
        given, [&](const pipeline::Lora& lora) { return adapters::answers_to(lora.path, tag.name); });
    if (own != given.end())
      return own->scale == tag.unet_scale && own->text_scale.value_or(own->scale) == tag.text_scale;
    std::string path = in_lora_folder(tag.name);
    if (!find_weights("LoRA", tag.name, "--lora or --lora-dir", path)) return false;
    request_.loras.push_back({path, tag.unet_scale, tag.text_scale, tag.name});
    return true;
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
      return host_files_.kind(lora.path) == HostFiles::Kind::File &&
             std::ranges::any_of(formats::read_tensor_file(host_files_.open(lora.path)).tensors,
                                 [&](const auto& tensor) { return ascii_lower(tensor.first).starts_with(prefix); });
    });
  }

  /// `path` is the user's, or else empty.
  bool find_weights(std::string_view setting, const std::string& name, std::string_view flag, std::string& path) {
    return !path.empty() || settle(setting, name, flag, path = files_.find_weights(name));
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
    const std::string hint =
        namesakes.empty() ? std::string(flag) : fmt::format("{}; {} is not the same", flag, namesakes.front());
    return settle(setting, source.name, hint, path);
  }

  bool settle(std::string_view setting, std::string_view name, std::string_view flag, const std::string& found) {
    if (found.empty()) {
      missing_.push_back(fmt::format("{} (give {})", name.empty() ? std::string(setting) : shown(setting, name), flag));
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

Original read_original(const fs::path& path, const Listener& listener) {
  const std::string text = ascii_lower(path.extension().string()) == ".txt"
                               ? read_text(path, listener)
                               : image::read_picture(*os::open_file(path), image::Pixels::Skip).parameters.value_or("");
  const formats::Parameters parameters = formats::parse_parameters(text);
  // A JSON comment, as other tools write, also has colons and commas.
  if (std::ranges::count(parameters.settings, "Steps", &formats::NamedValues::value_type::first) == 0) {
    fail(Fault::Input,
         "--from {} has no parameters text, as Sfumato and AUTOMATIC1111 write. Editors and web sites remove it, so "
         "use the original file. To draw over this picture, use --init-image.",
         path.string());
  }
  return {path, pipeline::read_record(parameters)};
}

void adopt_settings(const Original& original, Options& options, Request& request) {
  const pipeline::Provenance& provenance = original.record.provenance;
  request = original.record.request;
  if (!provenance.upscaler.empty()) request.hires->upscaler = Hires::Upscaler::Network;
  options.overrides.prediction = provenance.prediction;
  if (provenance.zero_terminal_snr) options.overrides.zero_terminal_snr = true;
  for (const Precision precision : {Precision::Single, Precision::BrainFloat}) {
    if (provenance.precision == flag_value(precision)) options.precision = precision;
  }
  for (const DType type : {DType::F32, DType::F16, DType::BF16}) {
    if (provenance.weights == name_of(type)) options.weights = type;
  }
}

pipeline::Lora lora_as_in(const Original& original, const std::string& path) {
  const pipeline::Record& record = original.record;
  for (const adapters::Tag& tag :
       adapters::take_tags(record.request.literal_prompt ? record.lora_tags : record.request.prompt).tags) {
    if (adapters::answers_to(path, tag.name)) return {path, tag.unet_scale, tag.text_scale};
  }
  return {path};
}

std::vector<std::string> adopt_files(const Original& original, const Search& search, Options& options, Request& request,
                                     PictureFiles& pictures, const Listener& listener) {
  Gatherer gatherer(original, search, request, listener);
  gatherer.find_model(options);
  gatherer.find_loras();
  gatherer.find_embeddings();
  gatherer.find_networks();
  gatherer.find_pictures(pictures);

  std::vector<std::string> unhonoured;
  for (const auto& [name, value] : original.record.unhonoured) unhonoured.push_back(shown(name, value));
  const std::vector<std::string>& missing = gatherer.missing();
  const bool lacks_model = options.model.empty() && options.overrides.unet.empty();
  const bool is_refused =
      lacks_model || (!missing.empty() && !original.record.provenance.version.empty() && !search.skip_missing);
  if (!is_refused) unhonoured.insert(unhonoured.end(), missing.begin(), missing.end());
  for (const std::string& setting : unhonoured) {
    listener.tell(Message::Kind::Warning, fmt::format("cannot honour {}", setting));
  }
  if (is_refused) {
    fail(Fault::Input, "{} was made with files that were not found: {}. Or name their folder with --model-dir{}.",
         original.path.string(), fmt::join(missing, ", "),
         lacks_model ? "" : ", or draw without them with --skip-missing");
  }
  return unhonoured;
}

void check_same_model(const Original& original, const std::optional<std::string>& hash, const Listener& listener) {
  const std::optional<std::string>& theirs = original.record.provenance.model_hash;
  // Early versions of AUTOMATIC1111 wrote a shorter hash, of a part of the file.
  if (!hash || !theirs || theirs->size() != hash->size() || *theirs == *hash) return;
  listener.tell(Message::Kind::Warning,
                fmt::format("{} was made with another model: its hash is {}, and this one's is {}.",
                            original.path.string(), formats::json_string(*theirs), formats::json_string(*hash)));
}

}  // namespace sfumato::api
