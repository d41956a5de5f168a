#include "text/editing.h"

#include <fmt/core.h>

#include <algorithm>

#include "text/edited_text.h"

namespace sfumato::text {

Versions read_edits(std::string_view text, const Timeline& timeline, const Reader& reader) {
  const EditedText edited(text, timeline, reader);
  Versions versions;
  size_t current = 0;
  for (int64_t step = 0; step < timeline.steps; ++step) {
    if (step == 0 || edited.may_change_at(step)) {
      std::string version = edited.at(step);
      current = std::ranges::find(versions.texts, version) - versions.texts.begin();
      if (current == kMaxVersions) {
        reader.refuse(fmt::format("turns into more than {} different texts over its steps", kMaxVersions),
                      "Use fewer of [a:b:when] and [a|b]");
      }
      if (current == versions.texts.size()) versions.texts.push_back(std::move(version));
    }
    versions.at_step.push_back(current);
  }
  return versions;
}

}  // namespace sfumato::text
