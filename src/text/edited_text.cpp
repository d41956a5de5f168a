#include "text/edited_text.h"

#include <algorithm>
#include <utility>

namespace sfumato::text {

std::optional<size_t> EditedText::Group::choice(int64_t step) const {
  if (bars > 0) return step % (bars + 1);
  if (step >= steps_before) return colons - 1;
  return colons == 2 ? std::optional<size_t>(0) : std::nullopt;
}

EditedText::EditedText(std::string_view text, const Timeline& timeline, const Reader& reader)
    : text_(text), timeline_(timeline) {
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

bool EditedText::may_change_at(int64_t step) const {
  return std::ranges::any_of(
      edits_, [&](const auto& edit) { return edit.second.bars > 0 || edit.second.steps_before == step; });
}

std::string EditedText::at(int64_t step, Choices* choices) const {
  std::string result;
  append(0, text_.size(), step, result, choices);
  return result;
}

std::string_view EditedText::spelling_of(size_t place) const {
  return text_.substr(place, edits_.at(place).marks.back() + 1 - place);
}

bool EditedText::close(Group group) {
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

std::optional<int64_t> EditedText::steps_before(std::string_view when) const {
  const std::optional<double> number = read_decimal(when);
  if (!number) return std::nullopt;
  const auto steps = static_cast<double>(timeline_.steps);
  const double count = when.find('.') == std::string_view::npos
                           ? *number - static_cast<double>(timeline_.earlier_steps)
                           : (*number - (timeline_.earlier_steps > 0 ? 1 : 0)) * steps;
  return static_cast<int64_t>(std::clamp(count, 0.0, steps));
}

void EditedText::append(size_t begin, size_t end, int64_t step, std::string& result, Choices* choices) const {
  for (auto edit = edits_.lower_bound(begin); edit != edits_.end() && edit->first < end;
       edit = edits_.lower_bound(begin)) {
    const std::vector<size_t>& marks = edit->second.marks;
    result += text_.substr(begin, marks.front() - begin);
    const std::optional<size_t> choice = edit->second.choice(step);
    if (choices != nullptr) (*choices)[edit->first].insert(choice);
    if (choice) append(marks[*choice] + 1, marks[*choice + 1], step, result, choices);
    begin = marks.back() + 1;
  }
  result += text_.substr(begin, end - begin);
}

}  // namespace sfumato::text
