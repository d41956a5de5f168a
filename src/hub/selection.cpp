#include "hub/selection.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "formats/endings.h"
#include "formats/json.h"

namespace sfumato::hub {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view kSafetensors = ".safetensors";
constexpr std::string_view kPickle = ".bin";

/// What a library calls a component's weights in each format, less the ending.
struct Stems {
  std::string_view safetensors;
  std::string_view pickle;
};
constexpr Stems kDiffusers{"diffusion_pytorch_model", "diffusion_pytorch_model"};
constexpr Stems kTransformers{"model", "pytorch_model"};

class Selector {
 public:
  Selector(const Name& name, const Offer& offer) : name_(name), offer_(offer), files_(offer.listing.files) {}

  std::string file_to_open(Parts parts) const {
    const bool is_unnamed_file =
        name_.file.empty() && parts == Parts::Addition && choose_weights("", kDiffusers).empty();
    return is_unnamed_file ? obvious_file() : name_.file;
  }

  Paths select(Parts parts) && {
    const Stems stems = parts == Parts::TextEncoder || parts == Parts::TextEncoder2 ? kTransformers : kDiffusers;
    if (const std::string file = file_to_open(parts); !file.empty()) {
      add_single_file(file);
    } else if (parts != Parts::Addition && files_.contains(kPipelineIndex)) {
      add_pipeline(parts);
    } else if (!choose_weights("", stems).empty()) {
      add_component("", stems);
      // A whole CLIP says in one of these how it takes pictures.
      for (const char* name : {"preprocessor_config.json", "processor_config.json"}) add_if_listed(name);
    } else {
      fail(Fault::Input, "{} is not in diffusers' layout. {}", name_.repository, suggest_files());
    }
    configs_.insert(configs_.end(), weights_.begin(), weights_.end());
    return std::move(configs_);
  }

 private:
  void add_single_file(const std::string& path) {
    if (!files_.contains(path)) fail(Fault::Input, "{} has no file {}. {}", name_.repository, path, suggest_files());
    const std::string stem = path.substr(0, path.rfind('.'));
    if (!add_if_listed(stem + ".yaml")) add_if_listed(stem + ".yml");
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    if (path.substr(folder.size()).starts_with(kDiffusers.safetensors)) add_if_listed(folder + "config.json");
    weights_.push_back(path);
  }

  /// What diffusers' training scripts save, or else the only one.
  std::string obvious_file() const {
    for (const std::string_view stem : {"pytorch_lora_weights", "learned_embeds"}) {
      for (const std::string_view ending : {kSafetensors, kPickle}) {
        if (std::string path = fmt::format("{}{}", stem, ending); files_.contains(path)) return path;
      }
    }
    const Paths found = tensor_files();
    if (found.size() != 1) fail(Fault::Input, "{} is not one file. {}", name_.repository, suggest_files());
    return found.front();
  }

  void add_pipeline(Parts parts) {
    const formats::Settings index = offer_.read_index();
    add_config(kPipelineIndex);
    if (parts == Parts::Vae) return add_component("vae/", kDiffusers);
    if (parts == Parts::Unet) return add_component("unet/", kDiffusers);
    if (parts == Parts::TextEncoder) return add_text_encoder("");
    if (parts == Parts::TextEncoder2) return add_text_encoder("_2");

    // Each component is a list of its library and its class, or of nulls.
    const auto names = [&](const std::string& component) { return index.contains(component + ".0"); };
    const std::string kind = index.contains("_class_name") ? index.at("_class_name") : "StableDiffusionPipeline";
    if (!names("unet") || !(kind.starts_with("StableDiffusion") || kind.starts_with("LatentConsistency"))) {
      fail(Fault::Input, "{} holds a {}, which is not supported yet. Use an SD 1.x, SD 2.x or SDXL model.",
           name_.repository, formats::json_string(kind));
    }
    if (names("scheduler")) add_config("scheduler/scheduler_config.json");
    for (const std::string number : {"", "_2"}) {
      if (names("text_encoder" + number)) add_text_encoder(number);
    }
    if (parts == Parts::All) {
      add_component("vae/", kDiffusers);
    } else {
      add_if_listed("vae/config.json");
    }
    add_component("unet/", kDiffusers);
    if (names("safety_checker") && offer_.wants_safety_checker) add_safety_checker();
  }

  /// A model that lacks it still draws, with a warning.
  void add_safety_checker() {
    const Paths chosen = choose_weights("safety_checker/", kTransformers);
    if (chosen.empty()) return;
    weights_.insert(weights_.end(), chosen.begin(), chosen.end());
    add_if_listed("safety_checker/config.json");
    add_if_listed("feature_extractor/preprocessor_config.json");
  }

  void add_text_encoder(const std::string& number) {
    add_component("text_encoder" + number + "/", kTransformers);
    add_if_listed("tokenizer" + number + "/special_tokens_map.json");
    add_if_listed("tokenizer" + number + "/tokenizer_config.json");
  }

  void add_component(const std::string& folder, const Stems& stems) {
    const Paths chosen = choose_weights(folder, stems);
    if (chosen.empty()) fail(Fault::Input, "{} has no weights in {}. {}", name_.repository, folder, suggest_files());
    weights_.insert(weights_.end(), chosen.begin(), chosen.end());
    add_config(folder + "config.json");
  }

  /// Whatever is cached. Otherwise the smallest as safetensors, and a pickle only if there is none.
  Paths choose_weights(const std::string& folder, const Stems& stems) const {
    Paths chosen;
    for (const auto& [stem, ending] : {std::pair(stems.safetensors, kSafetensors), std::pair(stems.pickle, kPickle)}) {
      const std::vector<Paths> sets = weight_sets(folder + std::string(stem), ending);
      for (const Paths& set : sets) {
        if (std::ranges::all_of(set, offer_.is_cached)) return set;
      }
      if (chosen.empty() && !sets.empty()) chosen = sets.back();
    }
    return chosen;
  }

  /// The complete forms of one component's weights: the plain one, then fp16.
  std::vector<Paths> weight_sets(const std::string& stem, std::string_view ending) const {
    std::vector<Paths> sets;
    for (const std::string_view variant : {"", ".fp16"}) {
      const std::string whole = fmt::format("{}{}{}", stem, variant, ending);
      Paths set = files_.contains(whole) ? Paths{whole} : shards(stem, variant, ending);
      if (!set.empty()) sets.push_back(std::move(set));
    }
    return sets;
  }

  /// All of them and then their index, or nothing. diffusers has put the variant in two places over the years.
  Paths shards(const std::string& stem, std::string_view variant, std::string_view ending) const {
    const std::array indexes{fmt::format("{}{}.index{}.json", stem, ending, variant),
                             fmt::format("{}{}{}.index.json", stem, variant, ending)};
    const auto index = std::ranges::find_if(indexes, [&](const std::string& path) { return files_.contains(path); });
    if (index == indexes.end()) return {};

    for (const auto& [before, after] :
         {std::pair(variant, std::string_view()), std::pair(std::string_view(), variant)}) {
      const std::string start = fmt::format("{}{}-00001-of-", stem, before);
      const auto first = files_.lower_bound(start);
      if (first == files_.end() || !first->first.starts_with(start)) continue;
      size_t count = 0;
      std::from_chars(first->first.data() + start.size(), first->first.data() + first->first.size(), count);
      Paths set;
      for (size_t shard = 1; shard <= count; ++shard) {
        std::string path = fmt::format("{}{}-{:05}-of-{:05}{}{}", stem, before, shard, count, after, ending);
        if (!files_.contains(path)) break;
        set.push_back(std::move(path));
      }
      if (set.empty() || set.size() < count) continue;
      set.push_back(*index);
      return set;
    }
    return {};
  }

  bool add_if_listed(const std::string& path) {
    if (files_.contains(path)) configs_.push_back(path);
    return files_.contains(path);
  }

  void add_config(const std::string& path) {
    if (!add_if_listed(path)) fail(Fault::Input, "{} has no {}. {}", name_.repository, path, suggest_files());
  }

  /// Those at the top, which is where whole checkpoints are, unless there are none and a file was asked for. A pickle
  /// with a safetensors twin is left out.
  Paths tensor_files() const {
    Paths top, below;
    for (const auto& [path, file] : files_) {
      const std::string twin = fmt::format("{}{}", path.substr(0, path.rfind('.')), kSafetensors);
      if (!formats::names_tensor_file(path) || (path != twin && files_.contains(twin))) continue;
      (path.find('/') == std::string::npos ? top : below).push_back(path);
    }
    return top.empty() && (!name_.file.empty() || !files_.contains(kPipelineIndex)) ? below : top;
  }

  std::string suggest_files() const {
    constexpr size_t kMaxShown = 8;
    Paths found = tensor_files();
    if (found.empty()) return "It has no file of weights to use instead, so choose another repository.";
    for (std::string& path : found) path = Name{name_.repository, path}.text();
    return fmt::format("Name one of its files: {}{}.",
                       fmt::join(std::span(found).first(std::min(found.size(), kMaxShown)), ", "),
                       found.size() > kMaxShown ? fmt::format(", or one of {} more", found.size() - kMaxShown) : "");
  }

  const Name& name_;
  const Offer& offer_;
  const decltype(Listing::files)& files_;
  Paths configs_;
  Paths weights_;
};

}  // namespace

std::string file_to_open(const Name& name, Parts parts, const Offer& offer) {
  return Selector(name, offer).file_to_open(parts);
}

std::vector<std::string> select_files(const Name& name, Parts parts, const Offer& offer) {
  return Selector(name, offer).select(parts);
}

}  // namespace sfumato::hub
