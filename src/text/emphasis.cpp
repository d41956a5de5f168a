#include "text/emphasis.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>

namespace sfumato::text {
namespace {

constexpr double kMore = 1.1;
constexpr double kLess = 1 / kMore;
constexpr std::string_view kBreak = "BREAK";
constexpr std::string_view kEscapable = "\\()[]";
constexpr std::string_view kMarks = "\\()[]:";

class EmphasisParser {
 public:
  explicit EmphasisParser(const Reader& reader) : reader_(reader) {}

  Wording parse(std::string_view text) {
    while (!text.empty()) text.remove_prefix(read_one(text));

    Wording wording{.sections = {{}}, .has_unclosed_bracket = !round_.empty() || !square_.empty()};
    while (!round_.empty()) close(round_, kMore);
    while (!square_.empty()) close(square_, kLess);
    for (const Piece& piece : pieces_) {
      if (piece.follows_break) wording.sections.emplace_back();
      if (piece.text.empty()) continue;
      reader_.check_weight(piece.weight);
      Section& section = wording.sections.back();
      if (section.empty() || section.back().weight != piece.weight) section.push_back({.weight = piece.weight});
      section.back().text += piece.text;
    }
    return wording;
  }

 private:
  struct Piece {
    std::string_view text;
    bool follows_break = false;
    double weight = 1;
  };
  /// For each open bracket, the first piece inside it. The two kinds need not nest in each other.
  using OpenBrackets = std::vector<size_t>;

  /// Returns how many bytes it read.
  size_t read_one(std::string_view text) {
    const char mark = text.front();
    if (mark == '\\') {
      if (text.size() == 1 || kEscapable.find(text[1]) == std::string_view::npos) return 1;
      pieces_.push_back({text.substr(1, 1)});
      return 2;
    }
    if (mark == '(' || mark == '[') {
      (mark == '(' ? round_ : square_).push_back(pieces_.size());
      reader_.check_nesting(round_.size() + square_.size());
      return 1;
    }
    if (mark == ')' && !round_.empty()) {
      close(round_, kMore);
      return 1;
    }
    if (mark == ']' && !square_.empty()) {
      close(square_, kLess);
      return 1;
    }
    const size_t end = std::min(text.find_first_of(kMarks, 1), text.size());
    if (mark == ':' && !round_.empty() && text.substr(end).starts_with(')')) {
      if (const std::optional<double> weight = read_weight(text.substr(1, end - 1))) {
        close(round_, *weight);
        return end + 1;
      }
    }
    add_words(text.substr(0, end));
    return end;
  }

  std::optional<double> read_weight(std::string_view text) const {
    const std::optional<double> weight = read_decimal(text);
    const bool is_mistyped = !weight && text.find_first_not_of(" .0123456789") == std::string_view::npos &&
                             std::ranges::count(text, '.') > 1 &&
                             text.find_first_not_of(" .") != std::string_view::npos;
    if (is_mistyped) {
      reader_.refuse(fmt::format("has the weight \"{:.20}\", which is not a number", text), "Write it like (word:1.2)");
    }
    return weight;
  }

  void add_words(std::string_view text) {
    for (size_t begin = 0; begin <= text.size();) {
      const size_t end = std::min(reader_.find_keyword(text, kBreak, begin), text.size());
      pieces_.push_back({text.substr(begin, end - begin), /*follows_break=*/begin > 0});
      begin = end + kBreak.size();
    }
  }

  /// A piece is visited once for each bracket round it, so at most kMaxNesting times.
  void close(OpenBrackets& open, double factor) {
    for (Piece& piece : std::span(pieces_).subspan(open.back())) piece.weight *= factor;
    open.pop_back();
  }

  const Reader& reader_;
  std::vector<Piece> pieces_;
  OpenBrackets round_;
  OpenBrackets square_;
};

}  // namespace

Wording read_emphasis(std::string_view text, const Reader& reader) { return EmphasisParser(reader).parse(text); }

}  // namespace sfumato::text
