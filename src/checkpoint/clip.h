#pragma once

#include <memory>
#include <optional>
#include <string>

#include "checkpoint/part_reader.h"

namespace sfumato::checkpoint {

inline constexpr const char* kClipName = "clip";

/// Both of CLIP's transformers, which embed a text and a picture in one space. Tensors' names start with "clip.".
struct Clip {
  TextEncoderSpec text;
  ImageEncoderSpec vision;
  std::shared_ptr<const TensorSource> tensors;
};

/// Opens a folder that transformers saved a CLIPModel in, or the weights in one, reading only headers and configs.
/// Fails, naming `flag`, on anything else.
Clip open_clip(const Files& files, const std::string& path, std::string_view flag);

// What it shares with the safety checker.

/// Takes the vision transformer's tensors, and returns its width.
int64_t read_vision_model(PartReader& reader, ImageEncoderSpec& spec);
/// From an image processor's config, which may be absent.
void decide_preparation(ImageEncoderSpec& spec, const Config& config, Verdict& verdict);

struct TowerSettings {
  int64_t heads = 0;
  Activation activation = Activation::QuickGelu;
  float norm_epsilon = 1e-5F;
};
/// What the part's config says of the "text" or the "vision" transformer.
TowerSettings decide_tower(std::string_view tower, int64_t width, int64_t usual_heads, const Part& part,
                           Verdict& verdict);

}  // namespace sfumato::checkpoint
