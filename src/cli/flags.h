#pragma once

#include <map>
#include <optional>
#include <string>
#include <type_traits>

#include "cli/arguments.h"
#include "cli/command_line.h"
#include "cli/values.h"

// The flags that commands share, a group to a function, and what each group needs once all have been read.
namespace sfumato::cli {

/// What flags write to.
struct Draft : Arguments {
  /// These go into the request only if their pictures, files or flags call for them.
  pipeline::Mask mask;
  pipeline::Hires hires;
  pipeline::Refiner refiner;

  std::optional<uint64_t> seed;
  std::optional<std::string> device;
  /// The one in a name such as "DPM++ 2M Karras".
  std::optional<pipeline::Schedule> samplers_schedule;
  /// How often each of a ControlNet's flags has been read: in all, and with a ControlNet's number after it.
  std::map<std::string, size_t> control_uses;

  /// Keeps what it is told for `messages`.
  api::Listener listener() {
    return {.message = [this](const api::Message& message) { messages.push_back(message); }};
  }
};

/// Parses the value by the type of where it goes.
template <typename Target>
Flag::Reader into(Target& target) {
  return [&target](const std::string& flag, const std::string& text) {
    if constexpr (std::is_same_v<Target, bool>) {
      target = true;
    } else if constexpr (std::is_same_v<Target, int64_t> || std::is_same_v<Target, std::optional<int64_t>>) {
      target = parse_integer(flag, text);
    } else if constexpr (std::is_same_v<Target, double> || std::is_same_v<Target, std::optional<double>>) {
      target = parse_number(flag, text);
    } else {
      target = text;
    }
  };
}

template <typename Target>
Flag::Reader path_into(Target& target) {
  return [&target](const std::string& flag, const std::string& text) { target = parse_path(flag, text); };
}

inline Flag::Reader turn_off(bool& target) {
  return [&target](auto&, auto&) { target = false; };
}

/// For a flag with too many choices to name its value after them.
Flag choice_flag(std::string names, Words choices, std::string_view more_help, Flag::Reader read);
/// Warns of each of these flags that was given.
void warn_of_idle(const CommandLine& line, Draft& draft, const Words& flags, std::string_view without);

/// Calls each `finish_` function below.
void finish_request_flags(const CommandLine& line, Draft& draft);

// model_flags.cpp
void add_model_flags(CommandLine& line, Draft& draft, std::string model_help);
void add_compiler_flags(CommandLine& line, Draft& draft, const char* target_help = nullptr);
void add_device_flags(CommandLine& line, Draft& draft);
void add_tuning_flag(CommandLine& line, Draft& draft);
void add_self_test_flag(CommandLine& line, Draft& draft);

// prompt_flags.cpp
/// Those that decide the shapes of tensors.
void add_size_flags(CommandLine& line, Draft& draft);
void add_prompt_flags(CommandLine& line, Draft& draft);
void add_sampling_flags(CommandLine& line, Draft& draft, const char* default_steps);
void add_adapter_flags(CommandLine& line, Draft& draft);
void finish_prompt_flags(const CommandLine& line, Draft& draft);

// picture_flags.cpp
/// Image to image, ControlNet, upscaling and the refiner.
void add_picture_flags(CommandLine& line, Draft& draft);
void finish_picture_flags(const CommandLine& line, Draft& draft);

// output_flags.cpp
void add_output_flags(CommandLine& line, Draft& draft);
void finish_output_flags(const CommandLine& line, Draft& draft);
void add_repeat_flags(CommandLine& line, Draft& draft);
/// Before any flag is read, so that they all override the image's settings.
void start_from_original(const CommandLine& line, Draft& draft);

}  // namespace sfumato::cli
