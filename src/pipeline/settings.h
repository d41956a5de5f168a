#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "checkpoint/model_spec.h"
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
  int64_t width = 0;
  int64_t height = 0;
  double guidance = 1;
  int64_t clip_skip = 1;
  int64_t batch_size = 1;
  Sampling sampling;

  bool guided() const { return guidance > 1; }
};

/// Fills each gap in the request from the model's preset, then its folder's scheduler, then our defaults, and adds to
/// `messages` what the user should know. Fails on settings that are out of range or do not go together.
Settings resolve(const Request& request, const checkpoint::ModelSpec& spec, std::vector<Message>& messages);

}  // namespace sfumato::pipeline
