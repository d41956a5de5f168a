#include "hub/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "formats/json.h"

namespace sfumato::hub {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view kDiffusersStem = "diffusion_pytorch_model";
constexpr std::string_view kTransformersStem = "model";

class Selector {
 public:
  Selector(const Name& name, const Offer& offer) : name_(name), offer_(offer), files_(offer.listing.files) {}

  Paths select(Parts parts) && {
    if (!name_.file.empty()) {
      add_single_file(name_.file);
    } else if (files_.contains(kPipelineIndex)) {
      add_pipeline(parts);
    } else if (!weight_sets(std::string(kDiffusersStem)).empty()) {
      add_component("", kDiffusersStem);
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
    if (path.substr(folder.size()).starts_with(kDiffusersStem)) add_if_listed(folder + "config.json");
    weights_.push_back(path);
  }

  void add_pipeline(Parts parts) {
    const formats::Settings index = offer_.read_index();
    add_config(kPipelineIndex);
    if (parts == Parts::Vae) return add_component("vae/", kDiffusersStem);

    // Each component is a list of its library and its class, or of nulls.
    const auto names = [&](const std::string& component) { return index.contains(component + ".0"); };
    const std::string kind = index.contains("_class_name") ? index.at("_class_name") : "StableDiffusionPipeline";
    if (!names("unet") || !(kind.starts_with("StableDiffusion") || kind.starts_with("LatentConsistency"))) {
      fail(Fault::Input, "{} holds a {}, which is not supported yet. Use an SD 1.x, SD 2.x or SDXL model.",
           name_.repository, formats::json_string(kind));
    }
    if (names("scheduler")) add_config("scheduler/scheduler_config.json");
    for (const std::string number : {"", "_2"}) {
      if (!names("text_encoder" + number)) continue;
      add_component("text_encoder" + number + "/", kTransformersStem);
      add_if_listed("tokenizer" + number + "/special_tokens_map.json");
      add_if_listed("tokenizer" + number + "/tokenizer_config.json");
    }
    if (parts == Parts::All) {
      add_component("vae/", kDiffusersStem);
    } else {
      add_if_listed("vae/config.json");
    }
    add_component("unet/", kDiffusersStem);
  }

  void add_component(const std::string& folder, std::string_view stem) {
    const std::vector<Paths> sets = weight_sets(folder + std::string(stem));
    if (sets.empty()) {
      fail(Fault::Input, "{} has no safetensors weights in {}, and pickles are not supported yet. {}", name_.repository,
           folder, suggest_files());
    }
    const auto cached =
        std::ranges::find_if(sets, [&](const Paths& set) { return std::ranges::all_of(set, offer_.is_cached); });
    const Paths& chosen = cached != sets.end() ? *cached : sets.back();
    weights_.insert(weights_.end(), chosen.begin(), chosen.end());
    add_config(folder + "config.json");
  }

  /// The complete forms of one component's weights: the plain one, then fp16.
  std::vector<Paths> weight_sets(const std::string& stem) const {
    std::vector<Paths> sets;
    for (const std::string_view variant : {"", ".fp16"}) {
      const std::string whole = fmt::format("{}{}.safetensors", stem, variant);
      Paths set = files_.contains(whole) ? Paths{whole} : shards(stem, variant);
      if (!set.empty()) sets.push_back(std::move(set));
    }
    return sets;
  }

  /// All of them and then their index, or nothing. diffusers has put the variant in two places over the years.
  Paths shards(const std::string& stem, std::string_view variant) const {
    const std::array indexes{fmt::format("{}.safetensors.index{}.json", stem, variant),
                             fmt::format("{}{}.safetensors.index.json", stem, variant)};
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
        std::string path = fmt::format("{}{}-{:05}-of-{:05}{}.safetensors", stem, before, shard, count, after);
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

  /// Those at the top, which is where whole checkpoints are, unless there are none and a file was asked for.
  std::string suggest_files() const {
    constexpr size_t kMaxShown = 8;
    Paths top, below;
    for (const auto& [path, file] : files_) {
      if (!path.ends_with(".safetensors")) continue;
      (path.find('/') == std::string::npos ? top : below).push_back(name_.repository + "/" + path);
    }
    const Paths& found = top.empty() && (!name_.file.empty() || !files_.contains(kPipelineIndex)) ? below : top;
    if (found.empty()) return "It has no .safetensors file to use instead, so choose another repository.";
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

std::vector<std::string> select_files(const Name& name, Parts parts, const Offer& offer) {
  return Selector(name, offer).select(parts);
}

}  // namespace sfumato::hub
