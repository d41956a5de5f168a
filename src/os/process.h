#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::os {

/// It differs in the child of a `fork`, which has none of its parent's threads.
int64_t process_id();

/// The program's arguments, given those of `main`. Windows narrows those to a code page, so there it is asked again.
std::vector<std::string> program_arguments(int count, const char* const* given);

/// What the names of programs end with.
#ifdef _WIN32
inline constexpr std::string_view kProgramEnding = ".exe";
#else
inline constexpr std::string_view kProgramEnding;
#endif

}  // namespace sfumato::os
