#pragma once

#include <cstdint>
#include <string_view>

namespace sfumato {

/// How often a value changes, rarest first.
enum class Rate : uint8_t { Model, Request, Step };

constexpr std::string_view name_of(Rate rate) {
  return rate == Rate::Model ? "model" : rate == Rate::Request ? "request" : "step";
}

}  // namespace sfumato
