#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "api/types.h"

// Settings that users spell out, on a command line or through a library. Each is read in any letter case, or fails with
// a message that names its flag and what it may be.
namespace sfumato::api {

/// The index of the choice.
size_t parse_choice(std::string_view flag, std::string_view text, std::initializer_list<std::string_view> choices);
/// Anything but an empty one, which is usually a shell variable that was not set.
std::string parse_path(std::string_view flag, std::string_view text);
/// One that exists.
std::string parse_folder(std::string_view flag, std::string_view text);

void choose_prediction(std::string_view text, Options& options);
void choose_preset(std::string_view text, Options& options);
void choose_precision(std::string_view text, Options& options);
void choose_weights(std::string_view text, Options& options);
/// With none, $SFUMATO_DEVICE, or else "auto".
void name_device(const std::optional<std::string>& text, Options& options);
/// One that needs no file, or else a network.
void choose_upscaler(std::string_view text, pipeline::Hires& hires);

}  // namespace sfumato::api
