#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "api/choices.h"

namespace sfumato::cli {

// Each reads the whole of one flag's value, in decimal, or fails with a message that names the flag.

int64_t parse_integer(std::string_view flag, std::string_view text);
double parse_number(std::string_view flag, std::string_view text);
/// Nothing for -1, which asks for a random one.
std::optional<uint64_t> parse_seed(std::string_view flag, std::string_view text);
/// Such as "2.5G", "800M" or "3GiB". Units are powers of 1024.
uint64_t parse_bytes(std::string_view flag, std::string_view text);
/// Such as "90s", "10m", "1.5h" or "1h30m", up to a week. A unit is needed.
double parse_seconds(std::string_view flag, std::string_view text);
/// "PATH" or "PATH:SCALE". A colon that is part of a path, as after a drive letter, starts no scale.
std::pair<std::string, std::optional<double>> parse_scaled_path(std::string_view flag, std::string_view text);
using api::parse_choice;
using api::parse_folder;
using api::parse_path;

std::string lower_case(std::string_view text);

}  // namespace sfumato::cli
