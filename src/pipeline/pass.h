#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/graphs.h"
#include "pipeline/networks.h"
#include "pipeline/settings.h"
#include "pipeline/sizes.h"
#include "text/editing.h"

namespace sfumato::pipeline {

/// In whole cells.
Shape latent_shape(const checkpoint::ModelSpec& spec, Size size, int64_t images);
/// Of the first pass.
inline Shape latent_shape(const checkpoint::ModelSpec& spec, const Settings& settings, int64_t images) {
  return latent_shape(spec, Size{settings.width, settings.height}, images);
}

/// One model's run of steps at one size. A request is one of these, then one to upscale and one to refine if it asks.
struct Pass {
  enum class Start : uint8_t {
    Noise,
    InitImage,   ///< With noise added, as are the next three.
    Latent,      ///< The latent that the pass before finished, enlarged.
    Pixels,      ///< Its picture, enlarged and encoded.
    Finished,    ///< Its latent as it is.
    HandedOver,  ///< The latent that it left unfinished.
  };

  const checkpoint::Checkpoint* model = nullptr;
  bool by_refiner = false;
  Start start = Start::Noise;
  Size size;
  Sampling sampling;

  /// Prompts and ControlNets count steps from this `Step::index`, and go on counting through a hand-over.
  int64_t origin = 0;
  int64_t counted_steps = 0;
  text::Timeline timeline;

  bool encodes_init_image = false;
  /// After each step, what the mask keeps is put back. An inpainting model is shown the mask instead.
  bool keeps_unmasked = false;
  bool guided = false;
  bool rescales = false;
  int64_t controls = 0;
  bool previews = false;

  /// A step is one run of the only denoiser, unless it `sums` the predictions of several runs.
  std::vector<DenoiserForm> forms;
  bool sums = false;

  const checkpoint::ModelSpec& spec() const { return model->spec; }
  Component denoiser() const { return by_refiner ? kRefiner : kDenoiser; }
  Component text_encoders() const { return by_refiner ? kRefinerText : kTextEncoders; }
  /// All whose weights a step reads.
  std::vector<Component> components() const;
  bool is_enlarged() const { return start == Start::Latent || start == Start::Pixels; }
  bool needs_scratch() const { return sums || rescales; }
  bool uses_encoder() const { return encodes_init_image || start == Start::Pixels || spec().unet.inpaints(); }
  Shape latent(int64_t images) const { return latent_shape(spec(), size, images); }
  /// Whether the ControlNet acts on the step with this `Step::index`.
  bool is_steered_by(const Control& control, int64_t index) const;

  /// Chooses the `forms` for so many positive prompts, and contexts of these lengths.
  void suit_prompts(int64_t positives, int64_t positive_tokens, int64_t negative_tokens);
};

/// They point to `model` and to the refiner, and are suited to one short prompt. A network that `networks` lacks is
/// left out.
std::vector<Pass> passes_of(const Request& request, const Settings& settings, const checkpoint::Checkpoint& model,
                            const Networks& networks);

/// Whether it acts on no step.
bool is_idle(const Control& control, const std::vector<Pass>& passes);
/// Of each ControlNet, and the refiner, that no step is left for.
void warn_of_idle_networks(const Request& request, const std::vector<Pass>& passes, std::vector<Message>& messages);

}  // namespace sfumato::pipeline
