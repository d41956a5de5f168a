#pragma once

#include <set>
#include <span>

#include "tune/rig.h"

namespace sfumato::tune {

/// How the host keeps what the tuner finds.
struct Journal {
  /// Before a schedule is first compiled and run. It gets the record to keep if that is the end of the process.
  std::function<void(const Record&)> attempting;
  std::function<void(const Record&)> measured;
};

/// Where one subject stands.
struct Standing {
  Subject subject;
  int64_t runs = 0;
  /// For one run: by default, and with the best schedule.
  double before = 0;
  double after = 0;
  std::string schedule;
  int tried = 0;
};

/// What they all take in one picture, `before` or `after`.
double total_of(std::span<const Standing> standings, double Standing::* seconds);

/// Searches for faster schedules, a little at a time.
///
/// It times each default, and then shares the budget among the subjects by what they add to a picture. For each it
/// climbs from the best so far: other subjects' winners first, then neighbours in the order of the cost model.
class Tuner {
 public:
  /// It goes on from `records`, and adds to them.
  Tuner(Host host, std::string device, std::vector<Workload> workloads, Records& records, Journal journal,
        double budget);
  Tuner(const Tuner&) = delete;
  ~Tuner();

  /// Returns true once the budget is spent or nothing is left to try. The device must be idle before it is destroyed.
  bool advance() { return task_.advance(); }
  /// Whether the clock is running, so that whatever the host does before the next advance counts against a schedule.
  bool is_timing() const { return rig_ != nullptr && rig_->is_timing(); }

  /// Of the subjects that have been timed, those that add most to a picture first.
  std::vector<Standing> standings() const;
  size_t subjects() const;

 private:
  struct Search;
  /// One subject's turn on the device.
  struct Visit;

  pipeline::Task run();
  pipeline::Task visit(Search& search, int candidates);
  pipeline::Task measure(Visit& visit, int candidates);
  pipeline::Task duel(Visit& visit, Contender& candidate, std::optional<Record>& verdict);
  pipeline::Task confirm(Visit& visit, Contender& candidate, std::optional<Record>& verdict);
  Search* most_promising();
  std::unique_ptr<Contender> next_candidate(Search& search, const Contender& best);

  const History& history_of(const Search& search) const;
  double best_seconds(const Search& search) const;
  Record record_of(const Search& search, const schedule::Schedule& schedule, Outcome outcome, double seconds = 0) const;
  void keep(const Record& record);
  bool is_over() const { return host_.now() >= deadline_; }

  const Host host_;
  const std::string device_;
  Records& records_;
  const Journal journal_;
  const double deadline_;
  std::vector<Search> searches_;
  /// During a visit.
  const Rig* rig_ = nullptr;
  pipeline::Task task_;
};

}  // namespace sfumato::tune
