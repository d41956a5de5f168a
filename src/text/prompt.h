#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "text/editing.h"
#include "text/emphasis.h"

namespace sfumato::text {

/// That AND may join.
inline constexpr size_t kMaxSubprompts = 16;

/// A prompt with no AND in it.
struct Subprompt {
  double weight = 1;
  std::vector<Wording> versions;
  /// For each step, an index into them.
  std::vector<size_t> at_step;
};

/// Reads AUTOMATIC1111's syntax in its order: AND, then edits, then emphasis. Takes any bytes, and fails only with
/// Fault::Input. The result has at least one part.
std::vector<Subprompt> parse_prompt(std::string_view text, const Timeline& timeline, const Reader& reader);

/// The same, but AND is an ordinary word.
Subprompt parse_negative_prompt(std::string_view text, const Timeline& timeline, const Reader& reader);

/// What AND joins, each with any weight that follows it. Without one, the whole text.
std::vector<std::string_view> split_at_and(std::string_view text, const Reader& reader);

/// The first steps of a timeline: all that a pass runs.
struct Stretch {
  Timeline timeline;
  int64_t steps = 0;
};

/// The edits in a text that stand for the same words at every step of every stretch, as they were written.
std::vector<std::string_view> find_idle_edits(std::string_view text, std::span<const Stretch> stretches,
                                              const Reader& reader);

}  // namespace sfumato::text
