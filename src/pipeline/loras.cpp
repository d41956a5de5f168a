#include "pipeline/loras.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "adapters/description.h"
#include "adapters/folder.h"
#include "adapters/match.h"
#include "adapters/tags.h"
#include "base/error.h"
#include "checkpoint/model_name.h"
#include "formats/json.h"

namespace sfumato::pipeline {
namespace {

using adapters::Match;
using adapters::Tag;
using formats::json_string;
using Ingredient = adapters::Mixture::Ingredient;

struct Wish {
  Tag tag;
  std::string path;
  bool in_prompt = false;
};

/// What LoRAs are opened for.
struct Subject {
  const checkpoint::Checkpoint& checkpoint;
  /// Is told the flag that needs them.
  std::function<const checkpoint::Files&(std::string_view)> files;
  /// Those that are open already.
  const adapters::Mixture& loras;
};

void warn(std::vector<Message>& messages, std::string text) {
  messages.push_back({Message::Kind::Warning, std::move(text)});
}

std::vector<Wish> listed_wishes(const Request& request) {
  std::vector<Wish> wishes;
  wishes.reserve(request.loras.size());
  for (const Lora& lora : request.loras) {
    const std::string name = adapters::name_of(lora.name.empty() ? lora.path : lora.name);
    wishes.push_back({{name, lora.scale, lora.text_scale.value_or(lora.scale)}, lora.path});
  }
  return wishes;
}

/// A tag that names a listed LoRA does not add it again: that is how a picture's recorded prompt is repeated.
void add_tags(const std::vector<Tag>& tags, const Request& request, const Subject& model, std::vector<Wish>& wishes,
              std::vector<Message>& messages) {
  std::optional<adapters::Folder> folder;
  for (const Tag& tag : tags) {
    const std::span<Wish> listed = std::span(wishes).first(request.loras.size());
    const auto is_named = [&](const Wish& wish) {
      return adapters::answers_to(wish.path, tag.name) || wish.tag.name == tag.name;
    };
    const auto is_alike = [&](const Wish& wish) {
      return !wish.in_prompt && is_named(wish) && wish.tag.unet_scale == tag.unet_scale &&
             wish.tag.text_scale == tag.text_scale;
    };
    if (const auto same = std::ranges::find_if(listed, is_alike); same != listed.end()) {
      *same = {tag, same->path, true};
    } else if (const auto other = std::ranges::find_if(listed, is_named); other != listed.end()) {
      warn(messages, fmt::format("--prompt has {}, but --lora gives that LoRA a scale of {}, which is used.",
                                 json_string(tag.text()), other->tag.unet_scale));
    } else if (request.lora_folder.empty()) {
      fail(Fault::Input, "--prompt names the LoRA {}. Give its folder with --lora-dir, or its file with --lora.",
           json_string(tag.name));
    } else {
      if (!folder) folder.emplace(model.files("--lora-dir"), request.lora_folder);
      wishes.push_back({tag, folder->find(tag.name), true});
    }
  }
}

std::shared_ptr<const Match> open_match(const std::string& path, const Subject& model, const Loras& so_far) {
  const checkpoint::Files& files = model.files("--lora");
  for (const adapters::Mixture* mixture : {&so_far.mixture, &model.loras}) {
    for (const Ingredient& open : mixture->ingredients) {
      if (open.match->adapter.path == path && open.match->adapter.is_current(files)) return open.match;
    }
  }
  return std::make_shared<Match>(adapters::match(adapters::open_adapter(files, path), model.checkpoint));
}

void tell_of(const LoraReport& report, const Match& match, std::vector<Message>& messages) {
  const std::string text = report.text_scale != report.scale ? fmt::format(" ({} on text)", report.text_scale) : "";
  messages.push_back({Message::Kind::Note, fmt::format("{} at {}{}: {}, with {} of {} tensors matched.", report.path,
                                                       report.scale, text, adapters::summary_of(match.adapter),
                                                       report.matched, report.matched + report.unmatched.size())});
  if (report.unmatched.empty()) return;
  constexpr size_t kShown = 3;
  std::vector<std::string> shown(std::min(kShown, report.unmatched.size()));
  for (size_t index = 0; index < shown.size(); ++index) shown[index] = json_string(report.unmatched[index]);
  warn(messages, fmt::format("{} has tensors that match nothing in this model, and have no effect: {}{}.", report.path,
                             fmt::join(shown, ", "),
                             report.unmatched.size() > kShown
                                 ? fmt::format(" and {} more, which --json lists", report.unmatched.size() - kShown)
                                 : ""));
}

Loras open_for(const Subject& model, const Request& request, std::vector<Message>& messages) {
  adapters::TaggedPrompt prompt =
      request.literal_prompt ? adapters::TaggedPrompt{request.prompt} : adapters::take_tags(request.prompt);
  for (const std::string& warning : prompt.warnings) warn(messages, "--prompt " + warning);
  if (!request.literal_prompt && adapters::mentions_lora(request.negative_prompt.value_or(""))) {
    warn(messages,
         "--negative-prompt has a <lora:...>, which is read as plain words there. Put it in --prompt, with a "
         "negative scale.");
  }
  if (const size_t count = request.loras.size() + prompt.tags.size(); count > kMaxLoras) {
    fail(Fault::Input, "--lora and --prompt ask for {} LoRAs. Use at most {}.", count, kMaxLoras);
  }

  std::vector<Wish> wishes = listed_wishes(request);
  add_tags(prompt.tags, request, model, wishes, messages);
  for (const Wish& wish : wishes) {
    if (std::abs(wish.tag.unet_scale) <= kMaxLoraScale && std::abs(wish.tag.text_scale) <= kMaxLoraScale) continue;
    fail(Fault::Input, "{}: the scale of {} must be from -{} to {}.", wish.in_prompt ? "--prompt" : "--lora", wish.path,
         kMaxLoraScale, kMaxLoraScale);
  }
  std::ranges::sort(wishes, {}, [](const Wish& wish) {
    return std::tie(wish.tag.name, wish.tag.unet_scale, wish.tag.text_scale, wish.tag.max_rank, wish.path);
  });

  Loras loras{std::move(prompt.words)};
  for (const auto& [tag, path, in_prompt] : wishes) {
    const std::shared_ptr<const Match> match = open_match(path, model, loras);
    loras.mixture.ingredients.push_back({match, tag.unet_scale, tag.text_scale, tag.max_rank});
    loras.reports.push_back(
        {tag.name, path, tag.unet_scale, tag.text_scale, in_prompt, match->matched(), match->unmatched});
    tell_of(loras.reports.back(), *match, messages);
  }
  return loras;
}

}  // namespace

std::string LoraReport::tag() const { return Tag{name, scale, text_scale}.text(); }

std::vector<const formats::Archive*> Loras::archives() const {
  std::vector<const formats::Archive*> all;
  all.reserve(mixture.ingredients.size());
  for (const Ingredient& each : mixture.ingredients) all.push_back(each.match->adapter.archive.get());
  return all;
}

compiler::Options Loras::with_branches(compiler::Options options) const {
  if (mixture.branches.empty()) return options;
  options.branch_rank = [&ranks = mixture.branches](const std::string& tensor) {
    const auto found = ranks.find(tensor);
    return found == ranks.end() ? 0 : found->second;
  };
  return options;
}

Loras open_loras(const Request& request, const Model& model, std::vector<Message>& messages) {
  Loras loras = open_for({model.checkpoint, std::bind_front(&Model::files, &model), *model.loras}, request, messages);
  loras.mixture.make_branches(model.options.compiler.weights);
  return loras;
}

Loras open_loras(const Request& request, const checkpoint::Checkpoint& model, const checkpoint::Files& files,
                 std::vector<Message>& messages) {
  return open_for({model, [given = &files](std::string_view) -> const checkpoint::Files& { return *given; }, {}},
                  request, messages);
}

checkpoint::ModelSpec distilled_by(const std::vector<LoraReport>& loras, checkpoint::ModelSpec spec) {
  // People also mix in a little of one, and then sample as usual.
  constexpr double kLeastScale = 0.5;
  for (const LoraReport& lora : loras) {
    if (lora.scale >= kLeastScale) checkpoint::take_preset_from_lora(spec, lora.name);
  }
  return spec;
}

}  // namespace sfumato::pipeline
