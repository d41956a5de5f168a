#include "server/metrics.h"

#include "os/memory.h"

namespace sfumato::server {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view help, int64_t value) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) + fmt::format("{} {}\n", name, value);
}

}  // namespace

void Metrics::Histogram::add(double seconds) {
  for (size_t index = 0; index < kBounds.size(); ++index) within[index] += seconds <= kBounds[index];
  ++count;
  sum += seconds;
}

std::string Metrics::Histogram::text(std::string_view name, std::string_view help) const {
  std::string text = heading(name, "histogram", help);
  for (size_t index = 0; index < kBounds.size(); ++index) {
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, kBounds[index], within[index]);
  }
  return text + fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name, count, sum);
}

void Metrics::count_answer(std::string_view route, Status status) {
  const std::scoped_lock lock(mutex_);
  ++answers_[{std::string(route), status}];
}

void Metrics::count_job(Outcome outcome, int64_t pictures) {
  const std::scoped_lock lock(mutex_);
  ++jobs_[static_cast<size_t>(outcome)];
  pictures_ += pictures;
}

void Metrics::time_job(double seconds_waited, double seconds_drawn) {
  const std::scoped_lock lock(mutex_);
  waits_.add(seconds_waited);
  drawings_.add(seconds_drawn);
}

std::string Metrics::text(const Readings& readings) const {
  // In the order of the enum.
  constexpr std::array kOutcomes{"done", "cancelled", "failed"};
  const std::scoped_lock lock(mutex_);
  std::string text = heading("sfumato_http_requests_total", "counter", "Requests answered.");
  for (const auto& [labels, count] : answers_) {
    text += fmt::format("sfumato_http_requests_total{{route=\"{}\",code=\"{}\"}} {}\n", labels.first,
                        static_cast<int>(labels.second), count);
  }
  text += heading("sfumato_jobs_total", "counter", "Jobs that joined the queue and have ended.");
  for (size_t index = 0; index < kOutcomes.size(); ++index) {
    text += fmt::format("sfumato_jobs_total{{outcome=\"{}\"}} {}\n", kOutcomes[index], jobs_[index]);
  }
  return text + single("sfumato_images_total", "Pictures drawn.", pictures_) +
         waits_.text("sfumato_queue_wait_seconds", "How long finished jobs waited for the device.") +
         drawings_.text("sfumato_generation_seconds", "How long finished jobs had the device.") +
         single("sfumato_jobs_waiting", "Jobs that wait for the device.", readings.jobs_waiting) +
         single("sfumato_jobs_running", "Jobs that have the device.", readings.jobs_running) +
         single("sfumato_queue_capacity", "Jobs that may wait.", readings.queue_capacity) +
         single("sfumato_models_loaded", "Models that are open on the device.", readings.models_loaded) +
         single("sfumato_model_loads_total", "Times that a model was opened on the device.", readings.model_loads) +
         single("process_resident_memory_bytes", "Resident memory.", static_cast<int64_t>(os::resident_memory()));
}

}  // namespace sfumato::server
