#pragma once

#include <cstdint>
#include <filesystem>

#include "hub/listener.h"
#include "hub/name.h"
#include "hub/settings.h"

/// Models from the Hugging Face hub, kept in the cache that huggingface_hub and diffusers use.
namespace sfumato::hub {

/// Which of a repository's weights will be used.
enum class Parts : uint8_t {
  All,
  AllButVae,
  Vae,
  Unet,
  TextEncoder,
  TextEncoder2,
  Addition,  ///< What is used with a model, such as a ControlNet or a LoRA: one component, or one file.
};

/// The file or folder in the cache that `name` stands for, after downloading what it lacks. If the hub fails and the
/// cache has an earlier copy, that is used with a warning.
std::filesystem::path fetch(const Name& name, Parts parts, const Settings& settings, const Listener& listener = {});

}  // namespace sfumato::hub
