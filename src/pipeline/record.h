#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/parameters.h"
#include "pipeline/settings.h"

namespace sfumato::pipeline {

/// A picture that went into an image.
struct Source {
  /// Its file's name, without the folder.
  std::string name;
  /// Its `pixel_hash`.
  std::string hash;
};

/// What only the host knows of how an image was made. It names files, and never says where they are.
struct Provenance {
  struct Control {
    std::string network;
    Source image;
  };

  std::string model;
  std::optional<std::string> model_hash;
  /// These two only if the user gave them.
  std::optional<std::string> vae;
  std::optional<checkpoint::Prediction> prediction;
  /// Sfumato's.
  std::string version;

  /// Likewise. Each is empty otherwise.
  std::string unet;
  std::string text_encoder;
  std::string text_encoder_2;
  bool zero_terminal_snr = false;
  /// As their flags spell them.
  std::string precision;
  std::string weights;

  /// For what the request has by path or as pixels.
  Source init_image;
  Source mask;
  std::vector<Control> controls;
  std::string upscaler;
  std::string refiner;
  std::string tiny_vae;

  /// What tells files of weights from their namesakes, by role: {"VAE", ...}, {"ControlNet 0", ...}, {"LoRA 1", ...}.
  formats::NamedValues fingerprints;
};

/// Ten hex digits that tell a picture from another of the same name.
std::string pixel_hash(const raster::Image& image);

/// The files of the LoRAs, in the order of their tags in the text.
std::vector<std::string> recorded_loras(const Request& request, const Settings& settings);

/// All that it takes to draw the image again, in AUTOMATIC1111's words where it has them.
formats::Parameters parameters_of(const Request& request, const Settings& settings, uint64_t seed,
                                  const Provenance& provenance);

/// What a parameters text asks for.
struct Record {
  /// Within every limit, and with no path or pixel, since the text may be anyone's.
  Request request;
  /// Its `version` is empty unless Sfumato wrote the text.
  Provenance provenance;
  /// As in the request, but nothing if the text has none.
  std::optional<uint64_t> seed;
  /// From a release that read every prompt literally.
  bool predates_prompt_syntax = false;
  /// The `<lora:...>` tags that a literal prompt cannot hold.
  std::string lora_tags;
  /// The textual inversions that the prompts call.
  std::vector<std::string> embeddings;
  /// The settings that Sfumato lacks, or whose values it cannot use.
  formats::NamedValues unhonoured;
};

/// The inverse of `parameters_of`, and also for AUTOMATIC1111's text, whose defaults are its own. Never fails.
Record read_record(const formats::Parameters& parameters);

}  // namespace sfumato::pipeline
