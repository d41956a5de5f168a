#include "compare/prompt_list.h"

#include <algorithm>
#include <optional>

#include "api/inputs.h"
#include "base/ascii.h"
#include "base/error.h"

namespace sfumato::compare {
namespace {

/// A spreadsheet quotes a cell that has a comma or a quote, and doubles the quotes in it. Nothing if the line is not
/// one such cell.
std::optional<std::string> unquoted(std::string_view line) {
  if (line.size() < 2 || !line.starts_with('"') || !line.ends_with('"')) return std::nullopt;
  std::string cell;
  for (size_t at = 1; at + 1 < line.size(); ++at) {
    if (line[at] == '"') {
      ++at;
      if (line[at] != '"' || at + 1 == line.size()) return std::nullopt;
    }
    cell += line[at];
  }
  return cell;
}

}  // namespace

std::vector<std::string> read_prompt_list(const std::filesystem::path& path, const api::Listener& listener) {
  const auto refuse = [&](std::string_view cause) {
    fail(Fault::Input, "--prompt-list {} {}. Save only the prompts, one on each line, as a .txt file.", path.string(),
         cause);
  };
  const std::string ending = ascii_lower(path.extension().string());
  if (ending.starts_with(".json")) refuse("is JSON");
  const std::string_view separators = ending == ".csv" ? "\t,;" : "\t";
  const std::string text = api::read_text(path, listener);

  std::vector<std::string> prompts;
  for (size_t begin = 0, number = 1; begin < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', begin), text.size());
    std::string_view line = std::string_view(text).substr(begin, end - begin);
    begin = end + 1;
    // Files that were joined have a byte order mark at each join.
    if (constexpr std::string_view kMark = "\uFEFF"; line.starts_with(kMark)) line.remove_prefix(kMark.size());
    line = trim_blanks(line);
    // Empty cells.
    line = line.substr(0, line.find_last_not_of(separators) + 1);
    if (line.empty() || line == "#" || line.starts_with("# ")) continue;
    const std::optional<std::string> cell = unquoted(line);
    if (!cell && line.find_first_of(separators) != std::string_view::npos) {
      refuse(fmt::format("has more than one column in line {}", number));
    }
    prompts.push_back(cell.value_or(std::string(line)));
  }
  if (prompts.empty()) refuse("has no prompt");
  return prompts;
}

}  // namespace sfumato::compare
