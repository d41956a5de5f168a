#include "web/tuning.h"

#include <utility>
#include <vector>

#include "tune/tuner.h"
#include "web/events.h"
#include "web/host.h"

namespace sfumato::web {
namespace {

/// A winner's check holds its result some four times over, in a heap of at most 4 GiB.
constexpr int64_t kMostResultElements = int64_t{64} << 20;
constexpr double kReportInterval = 0.25;

}  // namespace

pipeline::Task tune_model(OpenModel& open, pipeline::Request request, double budget) {
  const auto now = sfumato_host_now;
  const double start = now();
  const pipeline::Host& host = open.model.host;
  check_limits(request);
  std::vector<tune::Workload> workloads;
  co_await tune::find_workloads(open.model, std::move(request), workloads);
  std::erase_if(workloads, [](const tune::Workload& workload) {
    return workload.graph[workload.fusion.root].shape.elements() > kMostResultElements;
  });

  const tune::Journal journal{.attempting = [](const auto& record) { report_record("attempting", to_line(record)); },
                              .measured = [](const auto& record) { report_record("measured", to_line(record)); }};
  tune::Tuner tuner({host.device, host.toolchain, host.workers, *open.model.checkpoint.tensors, now},
                    host.device.description(), std::move(workloads), open.records, journal, start + budget - now());
  for (double reported = 0; !tuner.advance(); co_await pipeline::kPause) {
    // Reporting would add to a sample's time.
    if (tuner.is_timing() || now() < reported + kReportInterval) continue;
    reported = now();
    report_tuning(tuner.standings(), tuner.subjects());
  }
  report_tuning(tuner.standings(), tuner.subjects());
}

}  // namespace sfumato::web
