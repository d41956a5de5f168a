#include "checkpoint/sources.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "checkpoint/embedded.h"
#include "checkpoint/safety_checker.h"
#include "checkpoint/tiny_vae.h"
#include "formats/json.h"
#include "formats/tensor_file.h"

namespace sfumato::checkpoint {
namespace {

using formats::Archive;
using ArchivePtr = std::shared_ptr<const Archive>;

constexpr std::string_view kSeparators = "/\\";
constexpr std::array kWeightStems{"diffusion_pytorch_model", "model"};

bool is_file(const Files& files, const std::string& path) { return files.kind(path) == Files::Kind::File; }

Config read_config(const Files& files, const std::string& path) {
  return is_file(files, path) ? Config(path, formats::read_json_settings(*files.open(path))) : Config();
}

ArchivePtr read_archive(const Files& files, const std::string& path) {
  return std::make_shared<Archive>(formats::read_tensor_file(files.open(path)));
}

ArchivePtr read_shards(const Files& files, const std::string& folder, const std::string& index) {
  std::set<std::string> names;
  for (const auto& [key, name] : formats::read_json_settings(*files.open(index))) {
    if (key.starts_with("weight_map.")) names.insert(name);
  }
  if (names.empty()) fail(Fault::Input, "{} is damaged: it has no weight_map. Download it again.", index);
  auto whole = std::make_shared<Archive>(Archive{.name = index});
  for (const std::string& name : names) {
    if (name.find_first_of(kSeparators) != std::string::npos || !is_file(files, join(folder, name))) {
      fail(Fault::Input, "{} lists the shard {}, which is not in {}. Download it there.", index,
           formats::json_string(name), folder);
    }
    Archive shard = formats::read_tensor_file(files.open(join(folder, name)));
    whole->tensors.merge(shard.tensors);
    whole->metadata.merge(shard.metadata);
    whole->format = shard.format;
    if (!shard.tensors.empty()) {
      fail(Fault::Input, "{} repeats tensor {} of another shard. Download the shards again.", shard.name,
           formats::json_string(shard.tensors.begin()->first));
    }
  }
  return whole;
}

/// What it means to find only a pointer where weights should be.
enum class Pointer : uint8_t { IsAnError, IsAbsence };

/// Prefers safetensors to a pickle and plain weights to the fp16 variant, as diffusers does, but a clone may have
/// fetched only one of them and hold pointers in place of the others.
ArchivePtr read_weights(const Files& files, const std::string& folder, Pointer meaning) {
  constexpr uint64_t kMaxPointerBytes = 1024;
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {{"diffusion_pytorch_model", "safetensors"},
                                                                      {"model", "safetensors"},
                                                                      {"diffusion_pytorch_model", "bin"},
                                                                      {"pytorch_model", "bin"}};
  std::optional<std::string> pointer;
  for (const auto& [stem, ending] : kNames) {
    for (const char* form :
         {"{}.{}", "{}.{}.index.json", "{}.fp16.{}", "{}.{}.index.fp16.json", "{}.fp16.{}.index.json"}) {
      const std::string path = join(folder, fmt::format(fmt::runtime(form), stem, ending));
      if (!is_file(files, path)) continue;
      if (path.ends_with(".json")) return read_shards(files, folder, path);
      if (files.open(path)->size() > kMaxPointerBytes) return read_archive(files, path);
      pointer = pointer.value_or(path);
    }
  }
  return pointer && meaning == Pointer::IsAnError ? read_archive(files, *pointer) : nullptr;
}

std::optional<Naming> find_any_vae(const formats::StoredTensors& tensors) {
  std::optional<Naming> naming = find_tiny_vae(tensors);
  return naming ? naming : find_vae(tensors);
}

Part make_part(ArchivePtr archive, Config config, auto find) {
  std::optional<Naming> naming = archive ? find(archive->tensors) : std::nullopt;
  return {std::move(archive), std::move(naming), std::move(config)};
}

Config read_sidecar(const Files& files, const std::string& path) {
  if (!is_file(files, path)) return {};
  const std::string_view name = base_name(path);
  const std::string stem = path.substr(0, path.size() - name.size() + std::min(name.rfind('.'), name.size()));
  for (const char* ending : {".yaml", ".yml"}) {
    if (is_file(files, stem + ending)) return {stem + ending, files.read_yaml(stem + ending), Evidence::Sidecar};
  }
  return {};
}

/// The first of two files to name a padding token. Where they differ, transformers goes by the same one.
Config read_tokenizer(const Files& files, const std::string& folder) {
  Config special = read_config(files, join(folder, "special_tokens_map.json"));
  return special.has("pad_token") ? special : read_config(files, join(folder, "tokenizer_config.json"));
}

bool is_pipeline_folder(const Files& files, const std::string& path) {
  if (files.kind(path) != Files::Kind::Folder) return false;
  return is_file(files, join(path, "model_index.json")) || files.kind(join(path, "unet")) == Files::Kind::Folder;
}

Config read_scheduler(const Files& files, const std::string& folder) {
  return read_config(files, join(folder, "scheduler/scheduler_config.json"));
}

Sources pipeline_sources(const Files& files, const std::string& folder, const Overrides& overrides) {
  Sources sources{.path = folder, .unet_path = folder, .is_pipeline_folder = true};
  const auto weights = [&](const char* name, const std::string& replacement) {
    ArchivePtr archive = replacement.empty() ? read_weights(files, join(folder, name), Pointer::IsAnError) : nullptr;
    if (archive) sources.subfolders.emplace_back(name, archive);
    return archive;
  };
  const auto config = [&](const char* name) { return read_config(files, join(join(folder, name), "config.json")); };

  sources.index = read_config(files, join(folder, "model_index.json"));
  if (sources.index.has("transformer")) return sources;  // Its class says more than a fault in its weights would.
  sources.scheduler = read_scheduler(files, folder);
  sources.unet = make_part(weights("unet", overrides.unet), config("unet"), find_unet);
  sources.main = sources.unet.archive;
  for (int index = 0; index < std::ssize(kTextEncoderNames); ++index) {
    const char* name = kTextEncoderNames[index];
    sources.text_encoders[index] =
        make_part(weights(name, text_encoder_path(overrides, index)), config(name), find_bare_text_encoder);
    sources.tokenizers[index] = read_tokenizer(files, join(folder, kTokenizerNames[index]));
  }
  sources.vae = make_part(weights("vae", overrides.vae), config("vae"), find_any_vae);
  if (!overrides.safety_checker) return sources;

  // A clone often leaves the checker unfetched, and the model must still open.
  if (ArchivePtr archive = read_weights(files, join(folder, kSafetyCheckerName), Pointer::IsAbsence)) {
    sources.subfolders.emplace_back(kSafetyCheckerName, archive);
    sources.safety_checker = make_part(archive, config(kSafetyCheckerName), name_safety_checker);
    sources.feature_extractor = read_config(files, join(folder, "feature_extractor/preprocessor_config.json"));
  }
  return sources;
}

Config config_beside(const Files& files, const std::string& file) {
  return read_config(files, file.substr(0, file.size() - base_name(file).size()) + "config.json");
}

/// One archive: a single file, or a component's weights together with their config.
std::pair<ArchivePtr, Config> read_single(const Files& files, const std::string& path) {
  switch (files.kind(path)) {
    case Files::Kind::Missing:
      fail(Fault::Input, "{} does not exist. Give the path of a .safetensors file or a diffusers folder.", path);
    case Files::Kind::Folder:
      if (ArchivePtr archive = read_weights(files, path, Pointer::IsAnError))
        return {archive, read_config(files, join(path, "config.json"))};
      fail(Fault::Input,
           "{} is a folder with no model_index.json and no weights. Give a diffusers folder, or the .safetensors file "
           "itself.",
           path);
    case Files::Kind::File: break;
  }
  // Under any other name, a file may merely share a folder with a config.
  const std::string_view name = base_name(path);
  const bool is_component = name.starts_with(kWeightStems[0]);
  return {read_archive(files, path), is_component ? config_beside(files, path) : Config()};
}

/// A sidecar was put there later than the file was written, so it has the say.
Config embedded_scheduler(const Sources& sources) {
  return sources.sidecar.has("model.params") ? Config() : embedded_config(*sources.main, "scheduler");
}

void take_embedded_configs(Sources& sources) {
  const Archive& archive = *sources.main;
  if (!sources.unet.config.exists()) sources.unet.config = embedded_config(archive, "unet");
  sources.vae.config = embedded_config(archive, "vae");
  for (int index = 0; index < std::ssize(sources.text_encoders); ++index) {
    sources.text_encoders[index].config = embedded_config(archive, kTextEncoderNames[index]);
    sources.tokenizers[index] = embedded_config(archive, kTokenizerNames[index]);
  }
  // The refiner's encoder is the second by name, and the first in its file.
  auto& [first, second] = sources.text_encoders;
  if (!first.config.exists() && !second.found()) first.config = second.config;
  sources.index = embedded_config(archive, "model_index");
  sources.scheduler = embedded_scheduler(sources);
}

Sources single_sources(const Files& files, const std::string& path) {
  const auto [archive, config] = read_single(files, path);
  Sources sources{.path = path, .unet_path = path, .main = archive, .sidecar = read_sidecar(files, path)};
  sources.unet = make_part(archive, {}, find_unet);
  sources.controlnet = make_part(archive, {}, find_controlnet);
  (sources.unet.found() ? sources.unet : sources.controlnet).config = config;
  sources.vae = make_part(archive, {}, find_any_vae);
  for (int index = 0; index < std::ssize(sources.text_encoders); ++index) {
    sources.text_encoders[index] =
        make_part(archive, {}, [&](const auto& tensors) { return find_text_encoder(tensors, index); });
  }
  take_embedded_configs(sources);
  return sources;
}

/// From a file, the component's own folder, or the subfolder `name` of a pipeline's.
Part find_part(const Files& files, const std::string& path, const char* name, auto find) {
  auto [archive, config] = read_single(files, is_pipeline_folder(files, path) ? join(path, name) : path);
  if (!config.exists()) config = embedded_config(*archive, name);
  return make_part(std::move(archive), std::move(config), find);
}

/// What says how a UNet is sampled comes with it, as far as it has any.
void replace_unet(Sources& sources, const Files& files, const std::string& path) {
  sources.unet_path = path;
  sources.unet = find_part(files, path, "unet", find_unet);
  sources.main = sources.unet.archive;
  sources.sidecar = read_sidecar(files, path);
  Config scheduler = read_scheduler(files, path);
  if (!scheduler.exists()) scheduler = embedded_scheduler(sources);
  if (scheduler.exists()) sources.scheduler = std::move(scheduler);
}

Part find_text_encoder_source(const Files& files, const std::string& path, int index) {
  Part part = find_part(files, path, kTextEncoderNames[index], [&](const auto& tensors) {
    std::optional<Naming> naming = find_text_encoder(tensors, index);
    return naming ? naming : find_bare_text_encoder(tensors);
  });
  const std::string_view name = base_name(path);
  if (is_file(files, path) && !part.config.exists() &&
      (name.starts_with("model.") || name.starts_with("pytorch_model."))) {
    part.config = config_beside(files, path);
  }
  // A whole CLIP's config is about both of its towers.
  if (part.config.text("model_type") != "clip_text_model") part.config = {};
  return part;
}

}  // namespace

std::string join(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

std::string_view base_name(std::string_view path) {
  path = path.substr(0, path.find_last_not_of(kSeparators) + 1);
  return path.substr(path.find_last_of(kSeparators) + 1);
}

ArchivePtr read_weights(const Files& files, const std::string& folder) {
  return read_weights(files, folder, Pointer::IsAnError);
}

const std::string& text_encoder_path(const Overrides& overrides, int index) {
  return index == 0 ? overrides.text_encoder : overrides.text_encoder_2;
}

Sources find_sources(const Files& files, const std::string& path, const Overrides& overrides) {
  Sources sources =
      is_pipeline_folder(files, path) ? pipeline_sources(files, path, overrides) : single_sources(files, path);
  if (!overrides.unet.empty()) replace_unet(sources, files, overrides.unet);
  for (int index = 0; index < std::ssize(sources.text_encoders); ++index) {
    const std::string& given = text_encoder_path(overrides, index);
    if (!given.empty()) sources.text_encoders[index] = find_text_encoder_source(files, given, index);
  }
  return sources;
}

Part find_vae_source(const Files& files, const std::string& path) {
  return find_part(files, path, "vae", find_any_vae);
}

}  // namespace sfumato::checkpoint
