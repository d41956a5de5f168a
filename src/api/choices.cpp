#include "api/choices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/ascii.h"
#include "base/error.h"
#include "os/environment.h"
#include "pipeline/upscaler_names.h"

namespace sfumato::api {

size_t parse_choice(std::string_view flag, std::string_view text, std::initializer_list<std::string_view> choices) {
  const auto* const found = std::ranges::find(choices, ascii_lower(std::string(text)));
  if (found != choices.end()) return found - choices.begin();
  fail(Fault::Input, "{} '{}' is not one that Sfumato has. Use {}.", flag, text,
       fmt::join(choices.begin(), choices.end(), " or "));
}

std::string parse_path(std::string_view flag, std::string_view text) {
  if (text.empty()) fail(Fault::Input, "{} is empty. Give a path, or leave the flag out.", flag);
  return std::string(text);
}

std::string parse_folder(std::string_view flag, std::string_view text) {
  if (std::error_code ignored; std::filesystem::is_directory(parse_path(flag, text), ignored)) return std::string(text);
  fail(Fault::Input, "{} {} is not a folder. Check the path.", flag, text);
}

void choose_prediction(std::string_view text, Options& options) {
  constexpr std::array kPredictions{Prediction::Epsilon, Prediction::Velocity};
  options.overrides.prediction = kPredictions[parse_choice("--prediction", text, {"eps", "v"})];
}

void choose_preset(std::string_view text, Options& options) {
  constexpr std::array kPresets{Preset::Turbo, Preset::Lightning, Preset::Lcm, Preset::None};
  options.overrides.preset = kPresets[parse_choice("--preset", text, {"turbo", "lightning", "lcm", "none"})];
}

void choose_precision(std::string_view text, Options& options) {
  constexpr std::array kPrecisions{Precision::Single, Precision::Half, Precision::BrainFloat, Precision::Integer};
  options.precision = kPrecisions[parse_choice("--precision", text, {"f32", "f16", "bf16", "int8"})];
}

void choose_weights(std::string_view text, Options& options) {
  constexpr std::array kTypes = {DType::F32, DType::F16, DType::BF16, DType::Q8, DType::Q4};
  options.weights = kTypes[parse_choice("--weights", text, {"f32", "f16", "bf16", "q8", "q4"})];
}

void name_device(const std::optional<std::string>& text, Options& options) {
  options.device.device = ascii_lower(text.value_or(os::environment_variable("SFUMATO_DEVICE").value_or("auto")));
}

void choose_upscaler(std::string_view text, pipeline::Hires& hires) {
  if (pipeline::choose_upscaler(text, hires)) return;
  if (std::error_code ignored;
      text.find_first_of("./\\") == std::string_view::npos && !std::filesystem::exists(text, ignored)) {
    fail(Fault::Input, "--upscaler '{}' is neither a file nor one of {}.", text,
         fmt::join(pipeline::upscaler_names(), ", "));
  }
  hires.upscaler = pipeline::Hires::Upscaler::Network;
  hires.path = text;
}

}  // namespace sfumato::api
