#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pipeline/request.h"

namespace sfumato::pipeline {

/// Those that need no file, as the command line spells them: "latent", "latent-nearest", "lanczos".
std::vector<std::string_view> upscaler_names();

/// As AUTOMATIC1111 writes it, such as "Latent (nearest)". Empty for a network.
std::string_view upscaler_label(const Hires& hires);

/// Takes either spelling, in any letter case. For any other it returns false, and changes nothing.
bool choose_upscaler(std::string_view spelling, Hires& hires);

/// AUTOMATIC1111 has labels of its own for the networks that it comes with. Any other label is its file's name.
std::string upscaler_file(const std::string& label);

}  // namespace sfumato::pipeline
