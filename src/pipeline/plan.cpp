#include "pipeline/plan.h"

#include <algorithm>
#include <array>
#include <variant>

#include "base/byte_count.h"
#include "base/error.h"
#include "pipeline/graphs.h"
#include "pipeline/latents.h"
#include "pipeline/tiles.h"

namespace sfumato::pipeline {
namespace {

/// In the latent's pixels. A smaller tile would see too little of the picture.
constexpr std::array<int64_t, 7> kTileSides{256, 192, 128, 96, 64, 48, 32};
/// A denoiser this large takes seconds to lower.
constexpr int64_t kHugeLatentPixels = 1 << 18;

class Planner {
 public:
  Planner(const PlanInputs& inputs, Plan& plan) : in_(inputs), plan_(plan), needs_(inputs.target, inputs.allowance) {}

  Task run() {
    plan_.text = compile(kTextEncoders, text_graph(in_.model, in_.settings.clip_skip));
    needs_.add(plan_.text);
    co_await kPause;
    if (spec().needs_probe()) {
      needs_.add(plan_.probe.emplace(compile(kDenoiser, probe_graph(in_.model))));
      co_await kPause;
    }
    for (const int64_t images : {in_.settings.batch_size, in_.count % in_.settings.batch_size}) {
      if (images > 0) plan_batch(images);
      co_await kPause;
    }
    co_await plan_decoder();
    needs_.check(in_.settings);
    plan_.residence = needs_.choose();
    explain();
  }

 private:
  const checkpoint::ModelSpec& spec() const { return in_.model.spec; }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail(Fault::Input, "this device cannot draw {}x{} with this model: {}. Use {}, or another --device.",
         in_.settings.width, in_.settings.height, reason, a_smaller_size(in_.settings));
  }

  Stage compile(Component component, graph::Graph graph) const {
    auto outcome = compiler::try_compile(std::move(graph), in_.target, options_for(component, in_.options));
    if (const auto* obstacle = std::get_if<compiler::Obstacle>(&outcome)) refuse(obstacle->reason);
    return {component, std::move(*std::get_if<compiler::Compilation>(&outcome))};
  }

  void plan_batch(int64_t images) {
    const Shape latent = latent_shape(spec(), in_.settings, images);
    // The denoiser and the sampler hand these to each other, so they must be one band to both.
    if (in_.target.is_gpu() && Latents::register_bytes(latent) > in_.target.max_buffer_bytes) {
      refuse(fmt::format("the latents need {} in one buffer, but {} allows only {}",
                         format_bytes(Latents::register_bytes(latent)), in_.target.name,
                         format_bytes(in_.target.max_buffer_bytes)));
    }
    graph::Graph graph =
        denoiser_graph("denoiser", in_.model, latent, spec().text_encoders.front().tokens, in_.settings.guided());
    if (latent.pixels() > kHugeLatentPixels) {
      MemoryNeeds at_least = needs_;
      at_least.add_working_bytes(kDenoiser, compiler::least_arena_bytes(graph, in_.target, in_.options));
      at_least.check(in_.settings);
    }
    Plan::Batch& batch = plan_.batches[images];
    batch.denoiser = compile(kDenoiser, std::move(graph));
    batch.mix = {kDenoiser, compiler::compile(mix_graph(latent), in_.target, options_for_sampler(in_.options))};
    needs_.add(batch.denoiser, batch.mix.working_bytes() + Latents::bytes(latent));
  }

  /// The whole latent, then ever smaller tiles of it.
  std::vector<Shape> tiles_to_try() const {
    const Shape whole = latent_shape(spec(), in_.settings, 1);
    std::vector<Shape> tiles{whole};
    for (const int64_t side : kTileSides) {
      const Shape tile{1, std::min(side, whole.height), std::min(side, whole.width), whole.channels};
      if (tile != whole) tiles.push_back(tile);
    }
    return tiles;
  }

  /// The decoder's output as the host holds it, where that is in the device's memory too.
  uint64_t picture_bytes(const Shape& tile) const {
    if (in_.target.is_gpu()) return 0;
    const Shape whole = latent_shape(spec(), in_.settings, 1);
    const int64_t latent_pixels = whole.pixels() + (tile == whole ? 0 : tile.pixels());
    return latent_pixels * spec().vae.factor() * spec().vae.factor() * kColours * sizeof(float);
  }

  /// Takes the first tile that fits, or else the smallest.
  Task plan_decoder() {
    std::optional<std::string> obstacle;
    for (const Shape& tile : tiles_to_try()) {
      auto outcome =
          compiler::try_compile(decoder_graph(in_.model, tile), in_.target, options_for(kDecoder, in_.options));
      co_await kPause;
      if (const auto* found = std::get_if<compiler::Obstacle>(&outcome)) {
        obstacle = found->reason;
        if (why_tiled_.empty()) why_tiled_ = found->reason;
        continue;
      }
      obstacle.reset();
      plan_.tile = tile;
      plan_.decoder = {kDecoder, std::move(*std::get_if<compiler::Compilation>(&outcome))};
      MemoryNeeds alone(in_.target, in_.allowance);
      alone.add(plan_.decoder, picture_bytes(tile));
      if (alone.fits()) break;
      if (why_tiled_.empty()) why_tiled_ = "the VAE " + alone.shortfall();
    }
    if (obstacle) refuse(*obstacle);
    needs_.add(plan_.decoder, picture_bytes(plan_.tile));
  }

  void explain() {
    const auto say = [&](Message::Kind kind, std::string text) { plan_.messages.push_back({kind, std::move(text)}); };
    if (plan_.residence.in_turn) {
      std::string note = "To fit in memory, each part of the model is loaded only while it runs.";
      // The other components run once, so streaming costs them no more than loading would.
      if (const uint64_t streamed = plan_.residence.weights[kDenoiser].streamed_bytes; streamed > 0) {
        note +=
            fmt::format(" {} of the UNet is read as each step needs it, which is slower but gives the same picture.",
                        format_bytes(streamed));
      }
      say(Message::Kind::Note, std::move(note));
    }
    if (why_tiled_.empty()) return;
    const int64_t factor = spec().vae.factor();
    say(Message::Kind::Warning,
        fmt::format("the picture is decoded in {} blended tiles of {}x{}, which changes it slightly. To decode it "
                    "whole, {}.",
                    Tiles(latent_shape(spec(), in_.settings, 1), plan_.tile, factor).count(), plan_.tile.width * factor,
                    plan_.tile.height * factor, why_tiled_));
  }

  const PlanInputs& in_;
  Plan& plan_;
  MemoryNeeds needs_;
  std::string why_tiled_;
};

}  // namespace

std::vector<Stage*> Plan::stages() {
  std::vector<Stage*> all = {&text};
  if (probe) all.push_back(&*probe);
  for (auto& [images, batch] : batches) all.insert(all.end(), {&batch.denoiser, &batch.mix});
  all.push_back(&decoder);
  return all;
}

Task make_plan(PlanInputs inputs, Plan& plan) {
  plan = {};
  Planner planner(inputs, plan);
  co_await planner.run();
}

Shape latent_shape(const checkpoint::ModelSpec& spec, const Settings& settings, int64_t images) {
  const int64_t factor = spec.vae.factor();
  return {images, ceil_div(settings.height, factor), ceil_div(settings.width, factor), spec.vae.latent_channels};
}

compiler::Options options_for(Component component, compiler::Options chosen) {
  if (component == kDecoder && chosen.precision == Precision::Half) chosen.precision = Precision::HalfAfterNorms;
  return chosen;
}

compiler::Options options_for_sampler(compiler::Options chosen) {
  chosen.precision = Precision::Single;
  return chosen;
}

}  // namespace sfumato::pipeline
