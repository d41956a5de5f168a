#include "text/editing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

namespace sfumato::text {
namespace {

/// A pair of brackets, and the colons or bars directly inside it.
struct Group {
  /// Where they are: the opening bracket, each separator and, once it is found, the closing bracket.
  std::vector<size_t> marks;
  size_t colons = 0;
  size_t bars = 0;
  /// Of `[a:b:when]`: the steps that come before the change.
  int64_t steps_before = 0;

  /// Which of the stretches between its marks stands for it at a step, if any does.
  std::optional<size_t> choice(int64_t step) const {
    if (bars > 0) return step % (bars + 1);
    if (step >= steps_before) return colons - 1;
    return colons == 2 ? std::optional<size_t>(0) : std::nullopt;
  }
};

class EditedText {
 public:
  EditedText(std::string_view text, const Timeline& timeline, const Reader& reader) : text_(text), timeline_(timeline) {
    std::vector<Group> open;
    for (size_t at = 0; at < text.size(); ++at) {
      const char mark = text[at];
      if (mark == '\\') {
        ++at;
      } else if (mark == '(' || mark == '[') {
        open.push_back({.marks = {at}});
        reader.check_nesting(open.size());
      } else if (!open.empty() && std::string_view(":|)]").find(mark) != std::string_view::npos) {
        open.back().marks.push_back(at);
        if (mark == ':' || mark == '|') {
          ++(mark == ':' ? open.back().colons : open.back().bars);
        } else if (close(std::move(open.back()))) {
          open.pop_back();
        } else {
          open.clear();  // An edit holds only well-formed groups, so none of those round this one is an edit.
        }
      }
    }
  }

  bool may_change_at(int64_t step) const {
    return std::ranges::any_of(
        edits_, [&](const auto& edit) { return edit.second.bars > 0 || edit.second.steps_before == step; });
  }

  std::string at(int64_t step) const {
    std::string result;
    append(0, text_.size(), step, result);
    return result;
  }

 private:
  /// Keeps the group if it is an edit. Returns whether it is that or an emphasis.
  bool close(Group group) {
    const size_t begin = group.marks.front();
    const size_t end = group.marks.back();
    if (text_[begin] == '(') return text_[end] == ')' && group.bars == 0 && group.colons <= 1;
    if (text_[end] != ']' || group.colons > 2 || (group.colons > 0 && group.bars > 0)) return false;
    if (group.colons > 0) {
      const size_t number = group.marks[group.colons] + 1;
      const std::optional<int64_t> steps = steps_before(text_.substr(number, end - number));
      if (!steps) return false;
      group.steps_before = *steps;
    }
    if (group.colons + group.bars > 0) edits_.emplace(begin, std::move(group));
    return true;
  }

  /// A number with a point is a share of the steps, and one without is a count of them.
  std::optional<int64_t> steps_before(std::string_view when) const {
    const std::optional<double> number = read_decimal(when);
    if (!number) return std::nullopt;
    const auto steps = static_cast<double>(timeline_.steps);
    const double count = when.find('.') == std::string_view::npos
                             ? *number - static_cast<double>(timeline_.earlier_steps)
                             : (*number - (timeline_.earlier_steps > 0 ? 1 : 0)) * steps;
    return static_cast<int64_t>(std::clamp(count, 0.0, steps));
  }

  /// Recurses no deeper than the brackets nest.
  void append(size_t begin, size_t end, int64_t step, std::string& result) const {
    for (auto edit = edits_.lower_bound(begin); edit != edits_.end() && edit->first < end;
         edit = edits_.lower_bound(begin)) {
      const std::vector<size_t>& marks = edit->second.marks;
      result += text_.substr(begin, marks.front() - begin);
      if (const auto choice = edit->second.choice(step)) append(marks[*choice] + 1, marks[*choice + 1], step, result);
      begin = marks.back() + 1;
    }
    result += text_.substr(begin, end - begin);
  }

  std::string_view text_;
  Timeline timeline_;
  /// By where they begin.
  std::map<size_t, Group> edits_;
};

}  // namespace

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
