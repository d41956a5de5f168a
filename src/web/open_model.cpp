#include "web/open_model.h"

#include <fmt/core.h>

#include <memory>
#include <utility>

#include "package/package.h"
#include "web/events.h"
#include "web/host_files.h"
#include "web/host_unicode.h"

namespace sfumato::web {
namespace {

tune::Records read_records(const HostDevice& device, std::string_view lines) {
  tune::Records records(device.target().name, device.description());
  const tune::Records::Ignored ignored = records.read(lines);
  if (const int count = ignored.damaged + ignored.stale; count > 0) {
    report_message({pipeline::Message::Kind::Note,
                    fmt::format("Ignoring tuning records that are damaged or out of date: {}.", count)});
  }
  return records;
}

pipeline::Model open_model(const pipeline::Host& host, const std::string& path, const tune::Records& measured) {
  std::optional<package::Package> package;
  pipeline::ModelOptions options{.compiler = {.precision = Precision::Half}};
  const auto winners = std::make_shared<tune::Records>(host.device.target().name, std::nullopt);
  if (package::is_package(host_files(), path)) {
    // Its kernels are for the least of GPUs, and this one is known.
    const package::Manifest& manifest = package.emplace(host_files(), path).manifest();
    options.compiler = {.weights = manifest.weights, .precision = manifest.precision};
    winners->read(manifest.tuning_records);
  }
  winners->read(measured.winners());
  if (!winners->histories().empty()) tune::follow(winners, host.device.target(), options.compiler);
  return {host, package ? package->model() : checkpoint::open(host_files(), path), std::move(options)};
}

}  // namespace

OpenModel::OpenModel(HostDevice& device, Fields fields)
    : name(fields.text("name").value_or("")),
      records(read_records(device, fields.text("records").value_or(""))),
      model(open_model({device, device, workers, host_unicode(), 0, &host_files()}, fields.text("path").value_or(""),
                       records)) {}

}  // namespace sfumato::web
