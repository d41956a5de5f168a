#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/byte_source.h"
#include "base/error.h"
#include "formats/json.h"

// What can be wrong with a tensor file, in the same words for every format.
namespace sfumato::formats {

template <typename... Args>
[[noreturn]] void damaged(const ByteSource& file, fmt::format_string<Args...> cause, Args&&... args) {
  fail(Fault::Input, "{} is damaged: {}. Download it again.", file.name(),
       fmt::format(cause, std::forward<Args>(args)...));
}

/// `bound` is "at least ", or nothing.
[[noreturn]] inline void truncated(const ByteSource& file, std::string_view bound, uint64_t expected) {
  fail(Fault::Input,
       "{} is truncated: it should have {}{} bytes but has {}. Resume the download, or download it again.", file.name(),
       bound, expected, file.size());
}

[[noreturn]] inline void past_limit(const ByteSource& file, uint64_t limit, std::string_view things) {
  fail(Fault::Input, "{} has over {} {}, which no model needs. Use its .safetensors version.", file.name(), limit,
       things);
}

[[noreturn]] inline void unsupported_type(const ByteSource& file, std::string_view tensor, std::string_view type) {
  fail(Fault::Input, "{}: tensor {} has the type {}, which is not supported. Use an fp16, bf16 or fp32 version.",
       file.name(), json_string(tensor), json_string(type));
}

}  // namespace sfumato::formats
