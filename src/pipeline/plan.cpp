#include "pipeline/plan.h"

#include <algorithm>
#include <array>
#include <functional>
#include <variant>

#include "base/byte_count.h"
#include "base/error.h"
#include "pipeline/graphs.h"
#include "pipeline/latents.h"
#include "pipeline/safety.h"
#include "pipeline/upscaling.h"
#include "pipeline/vision.h"

namespace sfumato::pipeline {
namespace {

/// In the latent's pixels. A smaller tile would see too little of the picture.
constexpr std::array<int64_t, 7> kTileSides{256, 192, 128, 96, 64, 48, 32};
/// A denoiser this large takes seconds to lower.
constexpr int64_t kHugeLatentPixels = 1 << 18;

/// The whole latent, then ever smaller tiles of it.
std::vector<Shape> tiles_to_try(const Shape& whole) {
  std::vector<Shape> tiles{whole};
  for (const int64_t side : kTileSides) {
    const Shape tile{1, std::min(side, whole.height), std::min(side, whole.width), whole.channels};
    if (tile != whole) tiles.push_back(tile);
  }
  return tiles;
}

VaeStage decoder_of(Component component, const checkpoint::VaeSpec& vae, const Shape& latent) {
  return {{component}, latent, latent, {1, vae.latent_channels}, {vae.factor(), kColours}, vae.latent_scale.value};
}

template <typename AnyStage>
void collect(std::optional<AnyStage>& stage, std::vector<Stage*>& all) {
  if (stage) all.push_back(&*stage);
}

void collect(StepStages& step, std::vector<Stage*>& all) {
  for (DenoiserStages& denoiser : step.denoisers) {
    all.push_back(&denoiser.unet);
    for (Stage& control : denoiser.controls) all.push_back(&control);
  }
  all.push_back(&step.mix);
  collect(step.rescale, all);
  collect(step.keep, all);
}

void borrow(const runtime::Port& wanted, const Stage& lender, Stage& borrower) {
  const std::vector<runtime::Port>& ports = lender.program().ports;
  const auto lent = std::ranges::find(ports, wanted.name, &runtime::Port::name);
  ensure(lent != ports.end() &&
             std::ranges::equal(lent->bands, wanted.bands, {}, &runtime::Band::first, &runtime::Band::first),
         "{} does not hold {} as {} does", lender.program().name, wanted.name, borrower.program().name);
  borrower.borrowed.insert(wanted.name);
}

/// A network that can take a picture in tiles.
struct Tiling {
  /// Largest first.
  std::vector<Shape> tiles;
  std::function<graph::Graph(const Shape&)> graph;
  std::function<uint64_t(const Shape&)> host_bytes;
  /// If it cannot have the first.
  std::string why;
};

class Planner {
 public:
  Planner(const PlanInputs& inputs, Plan& plan) : in_(inputs), plan_(plan), needs_(inputs.target, inputs.allowance) {}

  Task run() {
    for (const Pass& pass : in_.passes) co_await plan_text(pass);
    if (spec().needs_probe()) {
      needs_.add(plan_.probe.emplace(compile(kDenoiser, probe_graph(in_.model))));
      co_await kPause;
    }
    for (size_t index = 0; index < in_.passes.size(); ++index) co_await plan_pass(index, plan_.passes.emplace_back());
    // A batch's pictures wait for the safety checker.
    if (spec().safety_checker) waiting_bytes_ = in_.settings.batch_size * final_picture_bytes();
    co_await plan_decoder(in_.passes.back().latent(1), plan_.decoder);
    if (spec().safety_checker) plan_safety_checker();

    needs_.check(in_.settings);
    plan_.residence = needs_.choose();
    if (plan_.residence.in_turn) explain_turns();
  }

 private:
  const checkpoint::ModelSpec& spec() const { return in_.model.spec; }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail(Fault::Input, "this device cannot draw {} with this model: {}. Use {}, or another --device.",
         sizes_drawn(in_.settings), reason, a_smaller_size(in_.settings));
  }

  Stage compile(Component component, graph::Graph graph) const {
    auto outcome = compiler::try_compile(std::move(graph), in_.target, options_for(component, in_.options));
    if (const auto* obstacle = std::get_if<compiler::Obstacle>(&outcome)) refuse(obstacle->reason);
    return {component, std::move(*std::get_if<compiler::Compilation>(&outcome))};
  }

  Stage compile_for_sampler(const Pass& pass, graph::Graph graph) const {
    return {pass.denoiser(), compiler::compile(std::move(graph), in_.target, options_for_sampler(in_.options))};
  }

  Task plan_text(const Pass& pass) {
    const Component component = pass.text_encoders();
    if (plan_.texts.contains(component)) co_return;
    const int64_t clip_skip = std::min(in_.settings.clip_skip, most_clip_skip(pass.spec()));
    plan_.texts[component] = compile(component, text_graph(*pass.model, clip_skip));
    needs_.add(plan_.texts[component]);
    co_await kPause;
  }

  Task plan_pass(size_t index, PassStages& stages) {
    const Pass& pass = in_.passes[index];
    if (pass.start == Pass::Start::Pixels) {
      const Pass& before = in_.passes[index - 1];
      co_await plan_decoder(before.latent(1), stages.decoder.emplace());
      if (in_.networks.upscaler) co_await plan_upscaler(before.size, stages);
    }
    if (pass.uses_encoder()) co_await plan_encoder(pass.latent(1), stages.encoder.emplace());
    if (pass.previews) {
      const auto& tiny = in_.networks.previewer;
      stages.previewer = decoder_of(kPreviewer, tiny->spec, pass.latent(1));
      stages.previewer->compilation =
          compile(kPreviewer, decoder_graph(tiny->spec, *tiny->tensors, pass.latent(1))).compilation;
    }
    for (const int64_t images : {in_.settings.batch_size, in_.count % in_.settings.batch_size}) {
      if (images > 0) co_await plan_step(pass, pass.latent(images), stages);
    }
  }

  Task plan_step(const Pass& pass, Shape latent, PassStages& stages) {
    // The denoiser and the sampler hand these to each other, so they must be one band to both.
    if (in_.target.is_gpu() && Latents::register_bytes(latent) > in_.target.max_buffer_bytes) {
      refuse(fmt::format("the latents need {} in one buffer, but {} allows only {}",
                         format_bytes(Latents::register_bytes(latent)), in_.target.name,
                         format_bytes(in_.target.max_buffer_bytes)));
    }
    StepStages& step = stages.batches[latent.batch];
    for (const DenoiserForm& form : pass.forms) {
      co_await plan_denoiser(pass, latent, step.denoisers.emplace_back(DenoiserStages{form}));
    }
    step.mix = compile_for_sampler(pass, mix_graph(latent));
    if (pass.rescales) step.rescale = compile_for_sampler(pass, rescale_graph(latent));
    if (pass.keeps_unmasked) step.keep = compile_for_sampler(pass, keep_graph(latent));

    std::vector<Stage*> all;
    collect(step, all);
    collect(stages.previewer, all);
    needs_.add(std::vector<const Stage*>(all.begin(), all.end()), Latents::bytes(latent, pass.needs_scratch()));
  }

  Task plan_denoiser(const Pass& pass, Shape latent, DenoiserStages& stages) {
    const bool is_first = &pass == &in_.passes.front();
    graph::Graph graph = denoiser_graph(pass.by_refiner ? "refiner" : (is_first ? "denoiser" : "hires-denoiser"),
                                        *pass.model, latent, stages.form);
    if (latent.pixels() > kHugeLatentPixels) {
      MemoryNeeds at_least = needs_;
      at_least.add_working_bytes(pass.denoiser(), compiler::least_arena_bytes(graph, in_.target, in_.options));
      at_least.check(in_.settings);
    }
    stages.unet = compile(pass.denoiser(), std::move(graph));
    for (int64_t index = 0; index < stages.form.controls; ++index) {
      co_await kPause;
      Stage& control = stages.controls.emplace_back(compile(
          control_component(index), control_graph(index, in_.networks.controls[index], spec(), latent, stages.form)));
      // It reads the UNet's inputs, and writes to its ports for residuals.
      for (const runtime::Port& each : control.program().ports) {
        if (each.name != port::kHint) borrow(each, stages.unet, control);
      }
    }
  }

  Task plan_decoder(Shape latent, VaeStage& stage) {
    const auto& tiny = in_.networks.tiny_decoder;
    const checkpoint::VaeSpec& vae = tiny ? tiny->spec : spec().vae;
    stage = decoder_of(tiny ? kTinyDecoder : kDecoder, vae, latent);
    co_await plan_vae(stage, "decode", [&](const Shape& tile) {
      return decoder_graph(vae, tiny ? *tiny->tensors : *in_.model.tensors, tile);
    });
  }

  Task plan_encoder(Shape latent, VaeStage& stage) {
    const checkpoint::VaeSpec& vae = spec().vae;
    stage = {
        {kEncoder}, latent, latent, {vae.factor(), kColours}, {1, 2 * vae.latent_channels}, vae.latent_scale.value};
    co_await plan_vae(stage, "encode", [&](const Shape& tile) { return encoder_graph(in_.model, tile); });
  }

  Task plan_vae(VaeStage& stage, std::string_view verb, std::function<graph::Graph(const Shape&)> graph) {
    const Cell pixels{spec().vae.factor(), kColours};
    const auto picture_bytes = [&](const Shape& tile) -> uint64_t {
      const int64_t in_tile = tile == stage.latent ? 0 : pixels.covering(tile).elements();
      return (pixels.covering(stage.latent).elements() + in_tile) * sizeof(float);
    };
    Tiling tiling{tiles_to_try(stage.latent), std::move(graph), picture_bytes};
    co_await fit(tiling, stage, stage.tile);
    if (stage.tile == stage.latent) co_return;
    const Shape tile = pixels.covering(stage.tile);
    plan_.messages.push_back(
        {Message::Kind::Warning,
         fmt::format("the picture is {0}d in {1} blended tiles of {2}x{3}, which changes it slightly. To {0} it whole, "
                     "{4}.",
                     verb, stage.tiles().count(), tile.width, tile.height, tiling.why)});
  }

  uint64_t final_picture_bytes() const { return in_.settings.final_width * in_.settings.final_height * kColours; }

  void plan_safety_checker() {
    const uint64_t host_bytes =
        waiting_bytes_ + final_picture_bytes() +
        vision_host_bytes(*spec().safety_checker, in_.settings.final_width, in_.settings.final_height);
    needs_.add(plan_.safety_checker.emplace(compile(kSafetyChecker, safety_graph(in_.model))),
               in_.target.is_gpu() ? 0 : host_bytes);
  }

  Task plan_upscaler(Size size, PassStages& stages) {
    const checkpoint::Upscaler& upscaler = *in_.networks.upscaler;
    Tiling tiling{
        .graph = [&](const Shape& tile) { return upscaler_graph(upscaler, tile); },
        .host_bytes =
            [&](const Shape& tile) { return upscaler_host_bytes(upscaler.spec, tile, size.width, size.height); }};
    for (const int64_t side : kUpscalerTileSides) {
      tiling.tiles.push_back(upscaler_tile(upscaler.spec, size.width, size.height, side));
    }
    co_await fit(tiling, stages.upscaler.emplace(Stage{kUpscaler}), stages.upscaler_tile);
  }

  /// Compiles the stage for the first tile that fits, or else the smallest.
  Task fit(Tiling& tiling, Stage& stage, Shape& chosen) {
    // Only a CPU's memory is the host's too.
    const auto host_bytes = [&] { return in_.target.is_gpu() ? 0 : tiling.host_bytes(chosen) + waiting_bytes_; };
    std::optional<std::string> obstacle;
    for (const Shape& tile : tiling.tiles) {
      auto outcome = compiler::try_compile(tiling.graph(tile), in_.target, options_for(stage.component, in_.options));
      co_await kPause;
      if (const auto* found = std::get_if<compiler::Obstacle>(&outcome)) {
        obstacle = found->reason;
        if (tiling.why.empty()) tiling.why = found->reason;
        continue;
      }
      obstacle.reset();
      chosen = tile;
      stage.compilation = std::move(*std::get_if<compiler::Compilation>(&outcome));
      MemoryNeeds alone(in_.target, in_.allowance);
      alone.add(stage, host_bytes());
      if (alone.fits()) break;
      if (tiling.why.empty()) tiling.why = "the VAE " + alone.shortfall();
    }
    if (obstacle) refuse(*obstacle);
    needs_.add(stage, host_bytes());
  }

  void explain_turns() {
    std::string note = "To fit in memory, each part of the model is loaded only while it runs.";
    // The other components run once, so streaming costs them no more than loading would.
    uint64_t streamed = 0;
    for (const Pass& pass : in_.passes) {
      uint64_t in_step = 0;
      for (const Component component : pass.components()) in_step += plan_.residence.weights[component].streamed_bytes;
      streamed = std::max(streamed, in_step);
    }
    if (streamed > 0) {
      note += fmt::format(" {} of the UNet is read as each step needs it, which is slower but gives the same picture.",
                          format_bytes(streamed));
    }
    plan_.messages.insert(plan_.messages.begin(), {Message::Kind::Note, std::move(note)});
  }

  const PlanInputs& in_;
  Plan& plan_;
  MemoryNeeds needs_;
  uint64_t waiting_bytes_ = 0;
};

}  // namespace

std::vector<Stage*> Plan::stages() {
  std::vector<Stage*> all;
  all.reserve(texts.size());
  for (auto& [component, text] : texts) all.push_back(&text);
  collect(probe, all);
  for (PassStages& pass : passes) {
    collect(pass.decoder, all);
    collect(pass.upscaler, all);
    collect(pass.encoder, all);
    collect(pass.previewer, all);
    for (auto& [images, step] : pass.batches) collect(step, all);
  }
  all.push_back(&decoder);
  collect(safety_checker, all);
  return all;
}

Task make_plan(PlanInputs inputs, Plan& plan) {
  plan = {};
  if (inputs.passes.empty()) inputs.passes = passes_of({}, inputs.settings, inputs.model, {});
  Planner planner(inputs, plan);
  co_await planner.run();
}

compiler::Options options_for(Component component, compiler::Options chosen) {
  const bool is_vae = component == kDecoder || component == kEncoder;
  if (is_vae && chosen.precision == Precision::Half) chosen.precision = Precision::HalfAfterNorms;
  // Only a denoiser's errors are averaged over many steps, and only there are Linears much of the time.
  const bool denoises = component == kDenoiser || component == kRefiner || component >= kFirstControl;
  if (!denoises && chosen.precision == Precision::Integer) chosen.precision = Precision::Single;
  // A refiner's tensors have the same names, and take no LoRAs.
  if (component != kTextEncoders && component != kDenoiser) chosen.branch_rank = nullptr;
  return chosen;
}

compiler::Options options_for_sampler(compiler::Options chosen) {
  chosen.precision = Precision::Single;
  return chosen;
}

}  // namespace sfumato::pipeline
