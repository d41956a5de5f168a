#include "compare/comparison.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/median.h"
#include "compare/clip_judge.h"
#include "compare/gallery.h"
#include "os/folder.h"
#include "os/memory.h"
#include "pipeline/generation.h"
#include "raster/similarity.h"

namespace sfumato::compare {
namespace {

namespace fs = std::filesystem;
using Kind = api::Message::Kind;

/// Builds a request's kernels, which leaves them in the cache, and goes no further than it must to know its settings.
api::Settings rehearse(api::Session& session, const api::Request& request) {
  const api::Listener& listener = session.listener();
  const bool probes = session.model().checkpoint.spec.needs_probe();
  pipeline::Generation generation(session.model(), request);
  const api::Progress& progress = generation.progress();
  while (probes ? progress.phase != api::Phase::Text : progress.phase == api::Phase::Compile) {
    listener.check_cancelled();
    generation.advance();
    for (api::Message& message : generation.take_messages()) listener.tell(message.kind, std::move(message.text));
  }
  return generation.settings();
}

Measures summary_of(const std::vector<Measures>& trials) {
  Measures all;
  for (const auto seconds : {&Measures::load, &Measures::step, &Measures::decode, &Measures::picture}) {
    std::vector<double> each(trials.size());
    std::ranges::transform(trials, each.begin(), seconds);
    all.*seconds = median(std::move(each));
  }
  for (const Measures& trial : trials) {
    all.peak_memory_bytes = std::max(all.peak_memory_bytes, trial.peak_memory_bytes);
    all.gpu_memory_bytes = std::max(all.gpu_memory_bytes, trial.gpu_memory_bytes);
  }
  return all;
}

std::optional<Spread> spread_of(const std::vector<Pair>& pairs,
                                const std::function<std::optional<double>(const Pair&)>& value_of) {
  std::vector<double> values;
  for (const Pair& pair : pairs) {
    if (const std::optional<double> value = value_of(pair); value && std::isfinite(*value)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  return Spread{std::accumulate(values.begin(), values.end(), 0.0) / values.size(), std::ranges::min(values)};
}

fs::path temporary_files() {
  std::error_code error;
  fs::path folder = fs::temp_directory_path(error);
  if (error)
    fail(Fault::Environment, "there is no folder for temporary files: {}. Set TMPDIR to one.", error.message());
  return folder;
}

class Comparer {
 public:
  Comparer(const Comparison& comparison, const api::Listener& listener, const api::Facilities& facilities)
      : in_(comparison), listener_(listener), facilities_(facilities), destination_(comparison.sheet, 1) {
    // It is never committed, and so goes with this object.
    fs::permissions(scratch_.contents(), fs::perms::owner_all);
  }

  Compared run() && {
    check();
    if (!in_.clip.empty()) judge_.emplace(in_.clip, listener_, facilities_);
    prepare();
    for (size_t prompt = 0; prompt < in_.prompts.size(); ++prompt) draw(prompt);
    // Only now, so that its weights take no memory from a trial.
    if (judge_) score();
    sum_up();
    if (!gallery_.empty())
      result_.sheet = destination_.write(0, image::encode(destination_.format(), gallery_.draw(result_)));
    return std::move(result_);
  }

 private:
  const api::Request& shared() const { return in_.settings.front().request; }
  void announce(const std::string& doing) const {
    if (in_.announce) in_.announce(doing);
  }

  void check() const {
    if (const int64_t count = shared().count; count > kMaxPairs / std::ssize(in_.prompts)) {
      fail(Fault::Input,
           "the limit is {} pairs of pictures, and there are {} for each of {} prompts. Lower --count, or use fewer "
           "prompts.",
           kMaxPairs, count, in_.prompts.size());
    }
    for (const Setting& setting : in_.settings) {
      api::check_inputs_spared(destination_, setting.options, setting.request, setting.filing);
    }
  }

  /// Says each thing once, and of which setting.
  api::Listener listener_for(size_t side) {
    api::Listener own = listener_;
    own.message = [this, side](const api::Message& message) {
      std::string text = fmt::format("{}: {}", kSideNames[side], message.text);
      if (told_.insert(text).second) listener_.tell(message.kind, std::move(text));
    };
    return own;
  }

  void prepare() {
    std::array<api::Settings, 2> settings;
    for (size_t side = 0; side < 2; ++side) {
      announce(fmt::format("Compiling {}: {}", kSideNames[side], in_.settings[side].label));
      on_behalf_of(side, [&] { settings[side] = prepare(in_.settings[side], listener_for(side)); });
    }
    os::release_free_memory();
    const auto& [a, b] = settings;
    steps_ = a.sampling.steps;
    if (a.final_width == b.final_width && a.final_height == b.final_height) return;
    fail(Fault::Input, "A draws {}x{} and B draws {}x{}, which cannot be compared. Give both one --width and --height.",
         a.final_width, a.final_height, b.final_width, b.final_height);
  }

  api::Settings prepare(const Setting& setting, const api::Listener& listener) const {
    api::Request request = api::prepare(setting.request, setting.filing.pictures, listener, facilities_);
    api::Options options = setting.options;
    // Weights are then loaded only as they are needed.
    options.serves_once = true;
    api::Session session(options, listener, facilities_);
    api::Settings settings;
    for (size_t index = 0; index < in_.prompts.size(); ++index) {
      request.prompt = in_.prompts[index];
      try {
        settings = rehearse(session, request);
      } catch (const Error& error) {
        if (index == 0 || error.fault() != Fault::Input) throw;
        fail(Fault::Input, "prompt {}: {}", index + 1, error.what());
      }
    }
    return settings;
  }

  fs::path folder_of(size_t side) const { return scratch_.contents() / kSideNames[side]; }

  Trial draw(size_t prompt, size_t side) {
    announce(fmt::format("Drawing prompt {} of {} with {}", prompt + 1, in_.prompts.size(), kSideNames[side]));
    std::vector<std::string> arguments = in_.settings[side].arguments;
    arguments.insert(arguments.end(), {"--prompt", in_.prompts[prompt]});
    fs::create_directory(folder_of(side));
    const api::Listener listener = listener_for(side);
    Trial trial;
    on_behalf_of(side, [&] { trial = run_trial(arguments, folder_of(side), listener); });
    if (trial.kernels_compiled > 0) {
      listener.tell(Kind::Warning,
                    "kernels were not in the cache, so the peak memory includes the compiler's. Set SFUMATO_CACHE to a "
                    "folder that can be written.");
    }
    result_.sides[side].machine = trial.machine;
    measures_[side].push_back(trial.measures);
    return trial;
  }

  void draw(size_t prompt) {
    std::array<Trial, 2> trials;
    // They take turns at going first, so that a drift in the machine's speed favours neither.
    for (const size_t side : {prompt % 2, 1 - prompt % 2}) trials[side] = draw(prompt, side);
    for (int64_t index = 0; index < shared().count; ++index) {
      listener_.check_cancelled();
      Pair& pair = result_.pairs.emplace_back(Pair{in_.prompts[prompt], shared().seed + index});
      std::vector<raster::Image>& views = views_.emplace_back();
      pair.flagged = trials[0].flagged[index] || trials[1].flagged[index];
      if (pair.flagged) continue;
      const raster::Image a = picture_of(trials[0], folder_of(0), index);
      const raster::Image b = picture_of(trials[1], folder_of(1), index);
      pair.psnr = raster::psnr(a, b);
      pair.ssim = raster::ssim(a, b);
      gallery_.offer(result_.pairs.size() - 1, *pair.psnr, a, b);
      if (judge_) views = {judge_->view_of(a), judge_->view_of(b)};
    }
  }

  void score() {
    announce("Scoring with " + in_.clip);
    for (size_t index = 0; index < result_.pairs.size(); ++index) {
      Pair& pair = result_.pairs[index];
      if (pair.flagged) continue;
      const bool is_literal = shared().literal_prompt || in_.settings.back().request.literal_prompt;
      const std::vector<double> scores =
          judge_->score(is_literal ? pair.prompt : plain_words(pair.prompt, steps_), views_[index]);
      pair.clip_scores = {scores[0], scores[1]};
    }
  }

  void sum_up() {
    const std::vector<Pair>& pairs = result_.pairs;
    for (size_t index = 0; index < 2; ++index) {
      Side& side = result_.sides[index];
      side.label = in_.settings[index].label;
      side.measures = summary_of(measures_[index]);
      const auto scores = spread_of(pairs, [&](const Pair& pair) { return pair.clip_scores[index]; });
      // As in torchmetrics, it is the mean that is kept from being negative.
      if (scores) side.clip_score = std::max(scores->mean, 0.0);
    }
    result_.psnr = spread_of(pairs, &Pair::psnr);
    result_.ssim = spread_of(pairs, &Pair::ssim);
    result_.identical =
        std::ranges::count_if(pairs, [](const Pair& pair) { return std::isinf(pair.psnr.value_or(0)); });
  }

  const Comparison& in_;
  const api::Listener& listener_;
  const api::Facilities& facilities_;
  api::Destination destination_;
  os::AtomicFolder scratch_{temporary_files() / "sfumato-compare"};
  std::optional<ClipJudge> judge_;
  std::set<std::string> told_;
  int64_t steps_ = 1;

  std::array<std::vector<Measures>, 2> measures_;
  /// For each pair, what the judge sees of its pictures.
  std::vector<std::vector<raster::Image>> views_;
  Gallery gallery_;
  Compared result_;
};

}  // namespace

Compared compare(const Comparison& comparison, const api::Listener& listener, const api::Facilities& facilities) {
  ensure(!comparison.prompts.empty(), "a comparison has no prompt");
  return Comparer(comparison, listener, facilities).run();
}

void on_behalf_of(size_t side, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.fault() == Fault::Interrupted) throw;
    fail(error.fault(), "{}: {}", kSideNames[side], error.what());
  }
}

}  // namespace sfumato::compare
