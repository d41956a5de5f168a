#include "compare/clip_judge.h"

#include <array>
#include <optional>
#include <utility>

#include "adapters/tags.h"
#include "api/cancellable_workers.h"
#include "api/devices.h"
#include "api/engine.h"
#include "api/host_files.h"
#include "api/locate.h"
#include "checkpoint/clip.h"
#include "models/text_encoder.h"
#include "os/thread_pool.h"
#include "pipeline/vision.h"
#include "text/prompt.h"
#include "unicode/database.h"

namespace sfumato::compare {
namespace {

using pipeline::kEmbeddingPort;

constexpr const char* kTokens = "tokens";
constexpr const char* kEndPosition = "end_position";

graph::Graph text_graph(const checkpoint::Clip& clip) {
  graph::Builder builder("clip-text");
  const graph::NodeId tokens = builder.input(kTokens, {1, 1, clip.text.tokens, 1}, Rate::Step, DType::I32);
  const graph::NodeId end = builder.input(kEndPosition, {}, Rate::Step, DType::I32);
  builder.output(kEmbeddingPort, *models::text_states(builder, clip.text, *clip.tensors, tokens, end).pooled);
  return std::move(builder).finish();
}

/// One of the transformers, compiled and loaded.
class Tower {
 public:
  /// `slot` is where the model is to keep its weights.
  Tower(pipeline::Model& model, pipeline::Component slot, graph::Graph graph)
      : model_(model), stage_{slot, compiler::compile(std::move(graph), model.host.device.target())} {
    const pipeline::Host& host = model.host;
    stage_.binaries = host.toolchain.build(stage_.compilation.kernels);
    auto& store = model.weights[slot] =
        std::make_unique<weights::Store>(host.device, model.tensors_of(slot), host.workers);
    store->request(stage_.program().weights);
    while (!store->advance()) continue;
    runner_.emplace(model, stage_, pipeline::Observe());
  }

  pipeline::Runner& inputs() { return *runner_; }

  std::vector<float> embed() {
    std::vector<float> embedding;
    for (pipeline::Task task = run(embedding); !task.advance();) continue;
    return embedding;
  }

 private:
  pipeline::Task run(std::vector<float>& embedding) {
    co_await runner_->run();
    co_await download(model_, runner_->memory(kEmbeddingPort), "the model of --clip", embedding);
  }

  pipeline::Model& model_;
  pipeline::Stage stage_;
  std::optional<pipeline::Runner> runner_;
};

}  // namespace

struct ClipJudge::State {
  State(const std::string& name, const api::Listener& given, const api::Facilities& facilities)
      : listener(given),
        clip(checkpoint::open_clip(api::HostFiles(), api::locate(name, hub::Parts::TextEncoder, listener), "--clip")),
        engine({.device = {.device = "cpu"}, .use_tuning = false}, workers, listener, facilities) {}

  const api::Listener& listener;
  checkpoint::Clip clip;
  os::ThreadPool pool{api::thread_count({})};
  api::CancellableWorkers workers{pool, listener};
  api::Engine engine;
  pipeline::Model model{{engine.device(), engine.toolchain(), workers, unicode::database()}, {.tensors = clip.tensors}};
  std::optional<Tower> text;
  std::optional<Tower> vision;
};

ClipJudge::ClipJudge(const std::string& model, const api::Listener& listener, const api::Facilities& facilities)
    : state_(std::make_unique<State>(model, listener, facilities)) {}

ClipJudge::~ClipJudge() = default;

raster::Image ClipJudge::view_of(const raster::Image& picture) const {
  return pipeline::middle_of(picture, state_->clip.vision);
}

std::vector<double> ClipJudge::score(const std::string& text, const std::vector<raster::Image>& views) {
  State& state = *state_;
  const checkpoint::Clip& clip = state.clip;
  if (!state.vision) {
    state.text.emplace(state.model, pipeline::kTextEncoders, text_graph(clip));
    state.vision.emplace(state.model, pipeline::kSafetyChecker,
                         pipeline::vision_graph(checkpoint::kClipName, clip.vision, *clip.tensors));
  }
  const text::EncodedPrompt tokens = state.model.tokenizer.encode(text, text::kEndToken);
  if (tokens.cut_tokens > 0) {
    state.listener.tell(
        api::Message::Kind::Warning,
        fmt::format("CLIP reads 75 tokens, so its score leaves out the last {} of a prompt.", tokens.cut_tokens));
  }
  state.text->inputs().fill_ids(kTokens, tokens.ids);
  state.text->inputs().fill_ids(kEndPosition, std::array<int32_t, 1>{tokens.end_position});
  const std::vector<float> meaning = state.text->embed();

  std::vector<double> scores;
  for (const raster::Image& view : views) {
    pipeline::fill_patches(state.vision->inputs(), view, clip.vision);
    scores.push_back(100 * pipeline::cosine(meaning, state.vision->embed()));
  }
  return scores;
}

std::string plain_words(const std::string& prompt, int64_t steps) {
  std::string words;
  for (const text::Subprompt& part :
       text::parse_prompt(adapters::take_tags(prompt).words, {steps}, {unicode::database()})) {
    // Such a part says what the picture is not.
    if (part.weight <= 0) continue;
    for (const text::Section& section : part.versions[part.at_step.back()].sections) {
      if (!words.empty()) words += ' ';
      for (const text::Phrase& phrase : section) words += phrase.text;
    }
  }
  return words;
}

}  // namespace sfumato::compare
