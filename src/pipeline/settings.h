#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/model_spec.h"
#include "pipeline/lora_report.h"
#include "pipeline/request.h"
#include "pipeline/schedule.h"

namespace sfumato::pipeline {

struct Message {
  /// A note says what was chosen for the user; a warning, what will not be as they asked.
  enum class Kind : uint8_t { Note, Warning };

  Kind kind = Kind::Note;
  std::string text;
};

/// What a request comes to on one model, with nothing left open.
struct Settings {
  struct Hires {
    int64_t width = 0;
    int64_t height = 0;
    /// Its `steps_run` are the steps that were asked for.
    Sampling sampling;
  };

  /// Of the first pass.
  int64_t width = 0;
  int64_t height = 0;
  double guidance = 1;
  int64_t clip_skip = 1;
  int64_t batch_size = 1;
  /// With an init image, it skips the steps that the strength leaves out.
  Sampling sampling;

  double guidance_rescale = 0;
  /// The denoiser is told the guidance scale, and needs no negative pass.
  bool embeds_guidance = false;
  /// Only with an init image.
  std::optional<double> strength;
  /// The part of the init image that is drawn over: all of it, unless only the mask's surroundings are.
  raster::Rect region;
  std::optional<Hires> hires;
  /// With just one of `switch_at` and `strength`. A Generation takes it out if no step is left for it.
  std::optional<Refiner> refiner;
  /// The request's, and those that its prompt names.
  std::vector<LoraReport> loras;
  /// The names of those that the prompts call.
  std::vector<std::string> embeddings;
  /// Of the images that are handed over.
  int64_t final_width = 0;
  int64_t final_height = 0;
  /// How many of the request's ControlNets act on no step.
  int64_t idle_controls = 0;

  bool guided() const { return guidance > 1 && !embeds_guidance; }
};

/// The most that all of a model's text encoders allow.
int64_t most_clip_skip(const checkpoint::ModelSpec& spec);

/// Fills each gap in the request from the model's preset, then its folder's scheduler, then our defaults, and adds to
/// `messages` what the user should know. Fails on settings that are out of range or do not go together.
Settings resolve(const Request& request, const checkpoint::ModelSpec& spec, std::vector<Message>& messages);

}  // namespace sfumato::pipeline
