#include "tune/tuner.h"

#include <algorithm>
#include <cmath>

#include "base/median.h"
#include "schedule/space.h"

namespace sfumato::tune {
namespace {

using pipeline::Task;
using schedule::Schedule;

/// Enough to pay for loading a subject's operands.
constexpr int kCandidatesInVisit = 4;
/// A shorter sample would mostly measure launching and waiting.
constexpr double kLeastSampleSeconds = 0.004;
/// The cost model is not trusted to tell smaller differences.
constexpr double kHopelessEstimate = 1.5;

/// A winner is faster in all but one of this many rounds. A schedule that is no faster does that once in fifty times,
/// and must also win by `kLeastGain` in the median.
constexpr int kRounds = 9;
constexpr double kLeastGain = 1.02;

}  // namespace

double total_of(std::span<const Standing> standings, double Standing::* seconds) {
  double total = 0;
  for (const Standing& standing : standings) total += standing.*seconds * standing.runs;
  return total;
}

struct Tuner::Search {
  Workload workload;
  double spent = 0;
  bool is_exhausted = false;
  /// The contenders seen in this run. Many schedules come to the same one.
  std::set<Hash> identities;

  schedule::Problem problem(const Host& host) const { return {workload.graph, workload.fusion, host.device.target()}; }
};

struct Tuner::Visit {
  Search& search;
  std::unique_ptr<Contender> usual;
  /// Null while the default is the best.
  std::unique_ptr<Contender> winner;
  Rig rig;
  int repeats = 1;

  Contender& best() const { return winner ? *winner : *usual; }
};

Tuner::Tuner(Host host, std::string device, std::vector<Workload> workloads, Records& records, Journal journal,
             double budget)
    : host_(std::move(host)),
      device_(std::move(device)),
      records_(records),
      journal_(std::move(journal)),
      deadline_(host_.now() + budget),
      task_(run()) {
  // So that a short budget at least times what matters most.
  std::ranges::sort(workloads, std::greater{}, [](const Workload& workload) {
    return std::pair(workload.runs * multiply_adds(workload.graph, *workload.fusion.anchor), workload.subject);
  });
  for (Workload& workload : workloads) searches_.push_back({std::move(workload)});
}

Tuner::~Tuner() = default;

size_t Tuner::subjects() const { return searches_.size(); }

Task Tuner::run() {
  for (const Search& search : searches_) {
    if (history_of(search).is_outdated(search.problem(host_))) records_.forget(search.workload.subject);
  }
  for (Search& search : searches_) {
    if (!is_over() && !history_of(search).default_seconds) co_await visit(search, 0);
  }
  while (!is_over()) {
    Search* search = most_promising();
    if (search == nullptr) break;
    const double start = host_.now();
    co_await visit(*search, kCandidatesInVisit);
    search->spent += host_.now() - start;
  }
}

Tuner::Search* Tuner::most_promising() {
  Search* found = nullptr;
  double highest = 0;
  for (Search& search : searches_) {
    const double seconds = best_seconds(search);
    // What the next visit will cost, and those of earlier runs did: a compilation and a few samples for each candidate.
    const double visits = kCandidatesInVisit + history_of(search).tried.size();
    const double promise = seconds * search.workload.runs / std::max(search.spent, visits * (0.1 + 5 * seconds));
    if (search.is_exhausted || promise <= highest) continue;
    found = &search;
    highest = promise;
  }
  return found;
}

Task Tuner::visit(Search& search, int candidates) {
  const schedule::Problem problem = search.problem(host_);
  std::unique_ptr<Contender> usual = make_contender(
      search.workload, problem.target, schedule::default_schedule(problem.graph, problem.fusion, problem.target));
  search.is_exhausted = !usual;
  if (!usual) co_return;
  const runtime::Program& program = usual->compilation.program;
  Visit visit{search, std::move(usual), nullptr, Rig(host_, search.workload, program)};
  const std::optional<Record> kept = history_of(search).best;
  if (kept && is_legal(problem, kept->schedule))
    visit.winner = make_contender(search.workload, problem.target, kept->schedule);
  search.identities.insert({visit.usual->identity, visit.best().identity});
  rig_ = &visit.rig;
  co_await measure(visit, candidates);
  rig_ = nullptr;
}

Task Tuner::measure(Visit& visit, int candidates) {
  Search& search = visit.search;
  // The first run of each also pays for compiling, and for touching fresh memory.
  double seconds = 0;
  co_await visit.rig.load();
  co_await visit.rig.time(*visit.usual, 1, deadline_, seconds);
  if (visit.winner) co_await visit.rig.time(*visit.winner, 1, deadline_, seconds);
  const auto repeats_for = [](double run) {
    return static_cast<int>(std::clamp(kLeastSampleSeconds / run, 1.0, 256.0));
  };
  if (!history_of(search).default_seconds) {
    co_await visit.rig.time(*visit.usual, 1, deadline_, seconds);
    if (const int repeats = repeats_for(seconds); repeats > 1)
      co_await visit.rig.time(*visit.usual, repeats, deadline_, seconds);
    if (std::isinf(seconds)) co_return;
    keep(record_of(search, visit.usual->schedule, Outcome::Default, seconds));
  }
  visit.repeats = repeats_for(best_seconds(search));

  for (; candidates > 0 && !is_over(); --candidates) {
    std::unique_ptr<Contender> candidate = next_candidate(search, visit.best());
    search.is_exhausted = !candidate;
    if (!candidate) break;
    journal_.attempting(record_of(search, candidate->schedule, Outcome::Failed));
    std::optional<Record> verdict;
    co_await duel(visit, *candidate, verdict);
    if (!verdict) break;
    keep(*verdict);
    if (verdict->outcome == Outcome::Kept) visit.winner = std::move(candidate);
  }
}

std::unique_ptr<Contender> Tuner::next_candidate(Search& search, const Contender& best) {
  const schedule::Problem problem = search.problem(host_);
  const double hopeless = kHopelessEstimate * estimated_cost(problem, best.schedule);
  std::map<std::string, std::pair<int, Schedule>> pool;
  for (const Schedule& neighbour : neighbours(problem, best.schedule)) pool[to_string(neighbour)] = {0, neighbour};
  for (const auto& [subject, history] : records_.histories()) {
    if (!history.best || !is_legal(problem, history.best->schedule)) continue;
    auto& [wins, schedule] = pool[to_string(history.best->schedule)];
    schedule = history.best->schedule;
    ++wins;
  }

  // Winners elsewhere and untried neighbours take turns, or else a long list of the first would starve the second.
  const std::set<std::string>& tried = history_of(search).tried;
  const bool prefers_winners = tried.size() % 2 == 1;
  std::multimap<std::pair<int, double>, Schedule> ranked;
  for (const auto& [text, entry] : pool) {
    const auto& [wins, schedule] = entry;
    const double estimate = estimated_cost(problem, schedule);
    if (tried.contains(text) || estimate > hopeless) continue;
    ranked.emplace(std::pair(prefers_winners ? -wins : std::min(wins, 1), estimate), schedule);
  }
  for (const auto& [rank, schedule] : ranked) {
    std::unique_ptr<Contender> contender = make_contender(search.workload, problem.target, schedule);
    if (contender && search.identities.insert(contender->identity).second) return contender;
  }
  return nullptr;
}

// No verdict means that the budget ran out first.
Task Tuner::duel(Visit& visit, Contender& candidate, std::optional<Record>& verdict) {
  constexpr double kHopelessRun = 3;
  constexpr int kScreenings = 2;
  const double expected = best_seconds(visit.search);
  double seconds = 0;
  co_await visit.rig.time(candidate, 1, deadline_, seconds);

  // Most candidates lose, and do so here in a few runs. Any pair that it wins sends it on.
  for (int round = 0; round < kScreenings; ++round) {
    double incumbent = 0;
    co_await visit.rig.time(visit.best(), visit.repeats, deadline_, incumbent);
    const double patience = kHopelessRun * std::max(incumbent, expected) * visit.repeats;
    co_await visit.rig.time(candidate, visit.repeats, std::min(deadline_, host_.now() + patience), seconds);
    if (is_over()) co_return;
    if (seconds * kLeastGain < incumbent) {
      co_await confirm(visit, candidate, verdict);
      co_return;
    }
    seconds = std::min(seconds, patience / visit.repeats);
    if (seconds > 1.5 * incumbent) break;
  }
  verdict = record_of(visit.search, candidate.schedule, Outcome::Slower, seconds);
}

Task Tuner::confirm(Visit& visit, Contender& candidate, std::optional<Record>& verdict) {
  std::vector<Contender*> runners{&candidate, &visit.best()};
  if (visit.winner) runners.push_back(visit.usual.get());
  std::vector<double> own;
  std::vector<double> over_best;
  std::vector<double> over_usual;
  int losses = 0;
  for (int round = 0; round < kRounds && losses <= 1; ++round) {
    // The order turns, so that neither a drift nor what ran last favours one of them.
    std::vector<double> seconds(runners.size());
    for (size_t place = 0; place < runners.size(); ++place) {
      const size_t runner = round % 2 == 0 ? place : runners.size() - 1 - place;
      co_await visit.rig.time(*runners[runner], visit.repeats, deadline_, seconds[runner]);
      if (is_over()) co_return;
    }
    own.push_back(seconds[0]);
    over_best.push_back(seconds[1] / seconds[0]);
    over_usual.push_back(seconds.back() / seconds[0]);
    if (seconds[0] >= seconds[1]) ++losses;
  }

  Record record = record_of(visit.search, candidate.schedule, Outcome::Slower, median(own));
  if (losses <= 1 && median(over_best) >= kLeastGain && median(over_usual) >= kLeastGain) {
    bool is_right = false;
    co_await visit.rig.check(candidate, *visit.usual, is_right);
    record.outcome = is_right ? Outcome::Kept : Outcome::Wrong;
    record.speedup = median(over_usual);
  }
  verdict = std::move(record);
}

const History& Tuner::history_of(const Search& search) const {
  static const History none;
  const auto found = records_.histories().find(search.workload.subject);
  return found == records_.histories().end() ? none : found->second;
}

double Tuner::best_seconds(const Search& search) const {
  const History& history = history_of(search);
  const bool has_best = history.best && is_legal(search.problem(host_), history.best->schedule);
  return history.default_seconds.value_or(0) / (has_best ? history.best->speedup : 1);
}

Record Tuner::record_of(const Search& search, const Schedule& schedule, Outcome outcome, double seconds) const {
  return {search.workload.subject, device_, host_.device.target().name, schedule, outcome, seconds};
}

void Tuner::keep(const Record& record) {
  journal_.measured(record);
  records_.add(record);
}

std::vector<Standing> Tuner::standings() const {
  std::vector<Standing> all;
  for (const Search& search : searches_) {
    const History& history = history_of(search);
    if (!history.default_seconds) continue;
    const double after = best_seconds(search);
    all.push_back({search.workload.subject, search.workload.runs, *history.default_seconds, after,
                   after == *history.default_seconds ? "" : to_string(history.best->schedule),
                   static_cast<int>(history.tried.size()) - 1});
  }
  std::ranges::sort(all, std::greater{},
                    [](const Standing& each) { return std::pair(each.before * each.runs, each.subject); });
  return all;
}

}  // namespace sfumato::tune
