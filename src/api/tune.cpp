#include "api/tune.h"

#include <algorithm>
#include <chrono>

#include "api/kernel_stores.h"
#include "api/model_files.h"
#include "api/session.h"
#include "api/tuning_records.h"
#include "api/tuning_watch.h"
#include "base/ascii.h"
#include "base/error.h"
#include "os/child.h"
#include "os/file.h"
#include "os/growing_file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

/// Longer than any compiler takes over one kernel.
constexpr double kPatienceSeconds = 30;
constexpr double kReportInterval = 0.25;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Such as "amd-epyc-avx-512-2-threads.jsonl", so that files from many machines can share a folder.
fs::path file_for(const std::string& device) {
  std::string name;
  for (const char c : ascii_lower(device).substr(0, 120)) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_plain || (!name.empty() && name.back() != '-')) name += is_plain ? c : '-';
  }
  if (name.ends_with('-')) name.pop_back();
  return tuning_folder() / ((name.empty() ? "device" : name) + ".jsonl");
}

/// Adds to a file of records, a whole line at a time.
class RecordFile {
 public:
  explicit RecordFile(const fs::path& path) : file_(path) {
    // An editor, or a power cut, may have left the last line open.
    std::byte last{'\n'};
    if (file_.size() > 0) os::open_file(path)->read(file_.size() - 1, {&last, 1});
    if (last != std::byte{'\n'}) add("\n");
  }

  void add(const std::string& line) { file_.append(std::as_bytes(std::span(line))); }

 private:
  os::GrowingFile file_;
};

}  // namespace

double Tuned::before() const { return total_of(standings, &tune::Standing::before); }
double Tuned::after() const { return total_of(standings, &tune::Standing::after); }

Tuned tune_model(Options options, const Request& request, double budget, const Listener& listener,
                 const std::function<void(const Tuned&)>& show, const Facilities& facilities) {
  if (is_watched()) os::end_with_parent();
  const std::optional<Attempt> failed = is_watched() ? Attempt::take() : std::nullopt;
  const double restarted = now();
  check_limits(request);
  if (is_package(options.model)) {
    fail(Fault::Input,
         "{} is a package, whose kernels are fixed. Tune the model that it came from, then build it again.",
         options.model);
  }
  options.use_tuning = false;
  Session session(options, listener, facilities);
  const pipeline::Model& model = session.model();
  runtime::Device& device = model.host.device;
  if (facilities.is_stored(device.target())) fail_without_compiler(device.target(), "tune", "Draw without tuning");
  std::vector<tune::Workload> workloads;
  for (pipeline::Task finding = tune::find_workloads(model, request, workloads); !finding.advance();) continue;

  Tuned tuned{.device = device.description(), .records = file_for(device.description()), .budget = budget};
  fs::create_directories(tuning_folder());
  RecordFile file(tuned.records);
  // One that was only cut short by the budget may well be sound.
  if (failed && (failed->spent < budget || failed->patience == kPatienceSeconds)) {
    file.add(failed->record + "\n");
    listener.tell(Message::Kind::Note, "A candidate crashed, hung or did not compile. It is skipped.");
  }
  tune::Records records = read_tuning_records(device.target().name, tuned.device, failed ? Listener{} : listener);

  const double start = failed ? restarted - failed->spent : now();
  Attempt attempt;
  const auto report_attempt = [&] {
    attempt.spent = now() - start;
    attempt.patience = std::clamp(budget * 1.05 - attempt.spent, 1.0, kPatienceSeconds);
    if (is_watched()) attempt.write();
  };
  const auto set_attempt = [&](std::string record) {
    attempt.record = std::move(record);
    report_attempt();
  };
  const tune::Journal journal{.attempting = [&](const tune::Record& record) { set_attempt(to_line(record)); },
                              .measured =
                                  [&](const tune::Record& record) {
                                    set_attempt({});
                                    file.add(to_line(record));
                                  }};
  tune::Tuner tuner({device, model.host.toolchain, model.host.workers, *model.checkpoint.tensors, now}, tuned.device,
                    std::move(workloads), records, journal, start + budget - now());
  const auto take_stock = [&] {
    tuned.seconds = now() - start;
    tuned.standings = tuner.standings();
    tuned.subjects = tuner.subjects();
  };

  try {
    while (!tuner.advance()) {
      listener.check_cancelled();
      // Reporting would add to a sample's time, so only a long one is interrupted for it.
      if (tuner.is_timing() && now() - start < tuned.seconds + 4 * kReportInterval) continue;
      if (now() - start < tuned.seconds + kReportInterval) continue;
      take_stock();
      report_attempt();
      if (show) show(tuned);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::Interrupted) throw;
    tuned.was_interrupted = true;
    device.wait();
  }
  set_attempt({});
  take_stock();
  return tuned;
}

}  // namespace sfumato::api
