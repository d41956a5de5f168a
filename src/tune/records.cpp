#include "tune/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <variant>

#include "formats/json.h"
#include "schedule/emitter.h"
#include "schedule/parameters.h"
#include "schedule/space.h"

namespace sfumato::tune {
namespace {

using formats::json_string;
using schedule::Schedule;

constexpr auto kOutcomes = std::to_array<std::string_view>({"default", "kept", "slower", "wrong", "failed"});
constexpr size_t kLongestLine = 4096;

enum class Flaw : uint8_t { Damaged, Stale };

std::variant<Record, Flaw> parse(std::string_view line) {
  std::map<std::string, std::string> fields;
  const auto keep = [&](std::span<const std::string> path, formats::JsonType, std::string_view text) {
    if (path.size() == 1 || path.size() == 2) fields[path.size() == 1 ? path[0] : path[0] + path[1]] = text;
  };
  if (line.size() > kLongestLine || formats::walk_json(line, keep)) return Flaw::Damaged;
  const auto number = [&](const std::string& name) { return formats::parse_number(fields[name]).value_or(-1); };
  if (number("version") != Record::kVersion) return number("version") > 0 ? Flaw::Stale : Flaw::Damaged;

  Record record{.subject = {fields["op"]}, .device = fields["device"], .target = fields["target"]};
  for (size_t axis = 0; axis < record.subject.shape.size(); ++axis) {
    const double extent = number(fmt::format("shape{}", axis));
    if (extent < 1 || extent > 0x1p20) return Flaw::Damaged;
    record.subject.shape[axis] = static_cast<int64_t>(extent);
  }
  const auto outcome = std::ranges::find(kOutcomes, fields["outcome"]);
  record.outcome = static_cast<Outcome>(outcome - kOutcomes.begin());
  record.seconds = number("seconds");
  record.speedup = record.outcome == Outcome::Kept ? number("speedup") : 1;
  const bool is_timed = record.outcome == Outcome::Default ? record.seconds > 0 : record.seconds >= 0;
  if (outcome == kOutcomes.end() || !is_timed || record.speedup <= 0 || fields["schedule"].empty() ||
      record.subject.op.empty() || record.device.empty() || record.target.empty()) {
    return Flaw::Damaged;
  }
  const std::optional<Schedule> schedule = schedule::parse_schedule(fields["schedule"]);
  if (!schedule) return Flaw::Stale;
  record.schedule = *schedule;
  return record;
}

/// In doublings of the pixels.
double distance(const Subject& a, const Subject& b) {
  const auto pixels = [](const Subject& of) { return static_cast<double>(of.shape[0] * of.shape[1] * of.shape[2]); };
  return std::abs(std::log2(pixels(a) / pixels(b)));
}

/// For CPUs, whose defaults differ with the processor only in the blocks that fill its cache, and not with the size.
bool is_same_default(const Schedule& a, const Schedule& b) {
  const auto is_same = [](const schedule::Parameter& left, const schedule::Parameter& right) {
    return left.value == right.value || left.name == "row_tiles" || left.name == "panels";
  };
  return a.index() == b.index() && std::ranges::equal(parameters_of(a), parameters_of(b), is_same);
}

}  // namespace

bool History::is_outdated(const schedule::Problem& problem) const {
  return usual && !problem.target.is_gpu() &&
         !is_same_default(usual->schedule, schedule::default_schedule(problem.graph, problem.fusion, problem.target));
}

std::optional<Subject> subject_of(const graph::Graph& graph, const graph::Fusion& fusion) {
  if (!fusion.anchor) return std::nullopt;
  const graph::Node& anchor = graph[*fusion.anchor];
  std::string op;
  if (anchor.op == graph::Op::Attention) {
    // Keys that outlive a step are the prompt's, and are as many at every size.
    const bool is_cross = graph.operand(*fusion.anchor, 1).rate < anchor.rate;
    const int64_t heads = anchor.attributes.groups;
    op = fmt::format("{} attention {}x{}", is_cross ? "cross" : "self", heads, anchor.shape.channels / heads);
  } else if (anchor.op == graph::Op::Linear || anchor.op == graph::Op::Conv) {
    const graph::Node& filter = graph.operand(*fusion.anchor, 1);
    // A record would hold for one rank, and a branch's kernels are for all.
    if (filter.recipe.factor != Factor::None) return std::nullopt;
    op = anchor.op == graph::Op::Conv ? fmt::format("conv {0}x{0}", filter.shape.height) : "linear";
    if (anchor.attributes.stride > 1) op += fmt::format(" by {}", anchor.attributes.stride);
    const bool is_gated = schedule::windows_of({graph, fusion, {}}).size() > 1;
    op += fmt::format(" {} to {}{}, {} weights", filter.shape.channels, filter.shape.batch, is_gated ? " gated" : "",
                      name_of(filter.dtype));
  } else {
    return std::nullopt;
  }
  return Subject{fmt::format("{}, {} factors", op, name_of(kernel::scalar_of(anchor.attributes.factors))),
                 {anchor.shape.batch, anchor.shape.height, anchor.shape.width}};
}

std::string to_line(const Record& record) {
  const auto [batch, height, width] = record.subject.shape;
  return fmt::format(R"({{"version": {}, "op": {}, "shape": [{}, {}, {}], "device": {}, "target": {}, "schedule": {}, )"
                     R"("outcome": "{}", "seconds": {:.4g}{}}})"
                     "\n",
                     Record::kVersion, json_string(record.subject.op), batch, height, width, json_string(record.device),
                     json_string(record.target), json_string(to_string(record.schedule)),
                     kOutcomes[static_cast<size_t>(record.outcome)], record.seconds,
                     record.outcome == Outcome::Kept ? fmt::format(R"(, "speedup": {:.4g})", record.speedup) : "");
}

Records::Ignored Records::read(std::string_view lines) {
  Ignored ignored;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find_first_of("\r\n"));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (line.find_first_not_of(" \t\xEF\xBB\xBF") == std::string_view::npos) continue;
    const std::variant<Record, Flaw> parsed = parse(line);
    const Record* record = std::get_if<Record>(&parsed);
    if (record == nullptr) {
      ++(*std::get_if<Flaw>(&parsed) == Flaw::Damaged ? ignored.damaged : ignored.stale);
    } else if (record->target != target_ || record->device != device_.value_or(record->device)) {
      ++ignored.foreign;
    } else {
      add(*record);
    }
  }
  return ignored;
}

void Records::add(const Record& record) {
  History& history = histories_[record.subject];
  if (record.outcome == Outcome::Default) {
    if (history.usual && !is_same_default(history.usual->schedule, record.schedule)) history = {};
    history.usual = record;
    history.default_seconds = record.seconds;
  }
  history.tried.insert(to_string(record.schedule));
  if (record.outcome == Outcome::Kept) history.best = record;
  const bool is_bad = record.outcome == Outcome::Wrong || record.outcome == Outcome::Failed;
  if (is_bad && history.best && to_string(history.best->schedule) == to_string(record.schedule)) history.best.reset();
}

std::string Records::winners() const {
  std::string lines;
  for (const auto& [subject, history] : histories_) {
    if (history.best) lines += (history.usual ? to_line(*history.usual) : "") + to_line(*history.best);
  }
  return lines;
}

std::vector<const Record*> Records::winners_for(const std::string& op) const {
  std::vector<const Record*> found;
  for (auto at = histories_.lower_bound({op}); at != histories_.end() && at->first.op == op; ++at) {
    if (at->second.best) found.push_back(&*at->second.best);
  }
  return found;
}

Schedule Records::choose(const schedule::Problem& problem, const Schedule& usual,
                         const std::function<void(const Record&)>& stale) const {
  constexpr double kNear = 2;
  constexpr double kMuchWorse = 1.15;
  const std::optional<Subject> subject = subject_of(problem.graph, problem.fusion);
  if (!subject) return usual;
  const auto here = histories_.find(*subject);
  const Record* nearest = nullptr;
  for (const Record* record : winners_for(subject->op)) {
    if (!is_legal(problem, record->schedule) || histories_.at(record->subject).is_outdated(problem)) {
      if (stale) stale(*record);
      continue;
    }
    if (record->subject == *subject) return record->schedule;
    const double away = distance(record->subject, *subject);
    const bool has_lost = here != histories_.end() && here->second.tried.contains(to_string(record->schedule));
    if (has_lost || away > kNear || (nearest && away >= distance(nearest->subject, *subject))) continue;
    if (estimated_cost(problem, record->schedule) <= kMuchWorse * estimated_cost(problem, usual)) nearest = record;
  }
  return nearest ? nearest->schedule : usual;
}

std::vector<Schedule> Records::choices(const schedule::Problem& problem) const {
  std::vector<Schedule> all;
  if (const std::optional<Subject> subject = subject_of(problem.graph, problem.fusion)) {
    for (const Record* record : winners_for(subject->op)) {
      if (is_legal(problem, record->schedule) && !histories_.at(record->subject).is_outdated(problem))
        all.push_back(record->schedule);
    }
  }
  return all;
}

void follow(std::shared_ptr<const Records> records, const target::Target& target, compiler::Options& options,
            std::function<void(const Record&)> stale) {
  options.reschedule = [records, target, stale = std::move(stale)](const graph::Graph& graph,
                                                                   const graph::Fusion& fusion, const Schedule& usual) {
    return records->choose({graph, fusion, target}, usual, stale);
  };
  options.other_schedules = [records = std::move(records), target](const graph::Graph& graph,
                                                                   const graph::Fusion& fusion) {
    return records->choices({graph, fusion, target});
  };
}

}  // namespace sfumato::tune
