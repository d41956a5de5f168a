#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "checkpoint/tiny_vae.h"
#include "checkpoint/upscaler.h"
#include "pipeline/model.h"
#include "pipeline/settings.h"

namespace sfumato::pipeline {

/// Those that one request names, besides the model.
struct Networks {
  std::vector<checkpoint::ControlNet> controls;
  std::optional<checkpoint::Checkpoint> refiner;
  std::optional<checkpoint::TinyVae> tiny_decoder;
  std::optional<checkpoint::TinyVae> previewer;
  std::optional<checkpoint::Upscaler> upscaler;
};

inline Component control_component(size_t index) { return static_cast<Component>(kFirstControl + index); }

/// The flags that name them, such as "--controlnet and --refiner". Empty if the request has none.
std::string network_flags(const Request& request);

/// Opens them, reading only headers, and attaches them to the model. One that the model has open already keeps its
/// weights, unless its file has changed. On a failure the model is as it was.
Networks open_networks(Model& model, const Request& request, std::vector<Message>& messages);

}  // namespace sfumato::pipeline
