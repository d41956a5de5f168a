#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "text/editing.h"

namespace sfumato::text {

/// A text, and where its edits are. The text must outlive it.
class EditedText {
 public:
  EditedText(std::string_view text, const Timeline& timeline, const Reader& reader);

  /// By each edit's place in the text, which of its parts have stood for it. One that is empty has no number.
  using Choices = std::map<size_t, std::set<std::optional<size_t>>>;

  bool may_change_at(int64_t step) const;
  /// Adds to `choices` those of the edits that it comes to.
  std::string at(int64_t step, Choices* choices = nullptr) const;
  /// The edit at this place, as it was written.
  std::string_view spelling_of(size_t place) const;

 private:
  /// A pair of brackets, and the colons or bars directly inside it.
  struct Group {
    /// Where they are: the opening bracket, each separator and, once it is found, the closing bracket.
    std::vector<size_t> marks;
    size_t colons = 0;
    size_t bars = 0;
    /// Of `[a:b:when]`: the steps that come before the change.
    int64_t steps_before = 0;

    /// Which of the stretches between its marks stands for it at a step, if any does.
    std::optional<size_t> choice(int64_t step) const;
  };

  /// Keeps the group if it is an edit. Returns whether it is that or an emphasis.
  bool close(Group group);
  /// A number with a point is a share of the steps, and one without is a count of them.
  std::optional<int64_t> steps_before(std::string_view when) const;
  /// Recurses no deeper than the brackets nest.
  void append(size_t begin, size_t end, int64_t step, std::string& result, Choices* choices) const;

  std::string_view text_;
  Timeline timeline_;
  /// By where they begin.
  std::map<size_t, Group> edits_;
};

}  // namespace sfumato::text
