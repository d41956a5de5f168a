#include "api/tuning_records.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "os/environment.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

/// Some hundreds of thousands of records.
constexpr uint64_t kLargestFile = 64 << 20;

std::set<fs::path> record_files() {
  std::set<fs::path> files;
  std::error_code none;
  for (const fs::directory_entry& entry : fs::directory_iterator(tuning_folder(), none)) {
    if (entry.path().extension() == ".jsonl" && entry.is_regular_file(none)) files.insert(entry.path());
  }
  return files;
}

}  // namespace

fs::path tuning_folder() {
  const std::optional<fs::path> cache = os::cache_directory();
  return cache ? *cache / "tuning" : fs::path();
}

tune::Records read_tuning_records(const std::string& target, const std::optional<std::string>& device,
                                  const Listener& listener) {
  tune::Records records(target, device);
  int foreign = 0;
  for (const fs::path& file : record_files()) {
    const auto ignoring = [&](std::string_view what) {
      listener.tell(Message::Kind::Note, fmt::format("Ignoring {} {}.", what, file.string()));
    };
    std::error_code unreadable;
    const auto bytes = fs::file_size(file, unreadable) <= kLargestFile ? os::try_read_file(file) : std::nullopt;
    if (!bytes) {
      ignoring("a file of tuning records that is unreadable or over 64 MiB:");
      continue;
    }
    const tune::Records::Ignored ignored = records.read({reinterpret_cast<const char*>(bytes->data()), bytes->size()});
    const auto some = [](int count) { return fmt::format("{} tuning record{}", count, count == 1 ? "" : "s"); };
    if (ignored.damaged > 0) ignoring(some(ignored.damaged) + " that cannot be read, in");
    if (ignored.stale > 0) ignoring(some(ignored.stale) + " from another version of Sfumato, in");
    foreign += ignored.foreign;
  }
  // Beside a device's own records, those of others are nothing to remark on.
  if (foreign > 0 && records.histories().empty()) {
    listener.tell(Message::Kind::Note,
                  fmt::format("The tuning records in {} are for other devices than {}, so the defaults are used.",
                              tuning_folder().string(), device.value_or(target)));
  }
  return records;
}

void follow_records(tune::Records records, const target::Target& target, compiler::Options& options,
                    const Listener& listener) {
  if (records.histories().empty()) return;
  const auto told = std::make_shared<bool>(false);
  const auto stale = [told, &listener](const tune::Record& record) {
    if (std::exchange(*told, true)) return;
    listener.tell(Message::Kind::Note, fmt::format("Ignoring tuning records that do not suit this device or this "
                                                   "release, such as one for {}. `sfumato tune` makes new ones.",
                                                   record.subject.op));
  };
  tune::follow(std::make_shared<const tune::Records>(std::move(records)), target, options, stale);
}

}  // namespace sfumato::api
