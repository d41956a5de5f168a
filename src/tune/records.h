#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/compiler.h"
#include "schedule/lowering.h"

namespace sfumato::tune {

/// What a schedule is chosen for. Fusions that differ only in their element-wise work are one subject.
struct Subject {
  /// Such as "conv 3x3 320 to 640, f16 weights, f32 factors".
  std::string op;
  /// The result's batch, height and width.
  std::array<int64_t, 3> shape{};

  auto operator<=>(const Subject&) const = default;
};

/// Nothing for a fusion that leaves nothing to choose.
std::optional<Subject> subject_of(const graph::Graph& graph, const graph::Fusion& fusion);

enum class Outcome : uint8_t {
  Default,  ///< The time of the schedule that needs no record.
  Kept,     ///< Faster than the best before it, and right.
  Slower,
  Wrong,
  Failed,  ///< It crashed, hung or did not compile.
};

/// One finished measurement, and one line of a file.
struct Record {
  static constexpr int kVersion = 1;

  Subject subject;
  std::string device;
  std::string target;
  schedule::Schedule schedule;
  Outcome outcome = Outcome::Default;
  double seconds = 0;
  /// For one that is kept: the default's time over this, measured side by side.
  double speedup = 1;
};

/// With its line end.
std::string to_line(const Record& record);

/// What is known of one subject.
struct History {
  std::optional<double> default_seconds;
  /// The record that gave those.
  std::optional<Record> usual;
  /// The last that was kept.
  std::optional<Record> best;
  /// As `to_string` spells them.
  std::set<std::string> tried;

  /// Whether it is from a release that had another default for this problem, so that its best has beaten only that.
  bool is_outdated(const schedule::Problem& problem) const;
};

/// The records that hold for one device. Files merge by being read one after another, or joined.
class Records {
 public:
  /// Lines that were passed over.
  struct Ignored {
    int damaged = 0;
    /// Of another version of the format, or for a template that has changed.
    int stale = 0;
    int foreign = 0;
  };

  /// With no `device`, those of any device of that target.
  Records(std::string target, std::optional<std::string> device)
      : target_(std::move(target)), device_(std::move(device)) {}

  Ignored read(std::string_view lines);
  /// A default that is not the one before starts the subject's history again.
  void add(const Record& record);
  void forget(const Subject& subject) { histories_.erase(subject); }

  const std::map<Subject, History>& histories() const { return histories_; }
  /// Lines for each subject's best and the default that it beat, which is all that choosing needs.
  std::string winners() const;

  /// The subject's best. Without one, that of the nearest size within four times as many or as few pixels, unless that
  /// has lost here or looks much worse. Otherwise `usual`. A record that is outdated, or not legal here, goes to
  /// `stale`.
  schedule::Schedule choose(const schedule::Problem& problem, const schedule::Schedule& usual,
                            const std::function<void(const Record&)>& stale = {}) const;
  /// All that `choose` can give at any size, besides `usual`.
  std::vector<schedule::Schedule> choices(const schedule::Problem& problem) const;

 private:
  std::vector<const Record*> winners_for(const std::string& op) const;

  std::string target_;
  std::optional<std::string> device_;
  std::map<Subject, History> histories_;
};

/// Has the compiler follow the records, of which it keeps a share.
void follow(std::shared_ptr<const Records> records, const target::Target& target, compiler::Options& options,
            std::function<void(const Record&)> stale = {});

}  // namespace sfumato::tune
