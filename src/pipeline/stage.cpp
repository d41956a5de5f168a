#include "pipeline/stage.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace sfumato::pipeline {

Reporter part_of(Reporter whole, int64_t index, int64_t parts) {
  return [whole = std::move(whole), index, parts](double fraction) {
    if (whole) whole((index + fraction) / parts);
  };
}

uint64_t Stage::working_bytes() const {
  uint64_t bytes = program().arena_bytes;
  for (const runtime::Port& port : program().ports) {
    if (borrowed.contains(port.name)) continue;
    for (const runtime::Band& band : port.bands) bytes += band.bytes;
  }
  return bytes;
}

Runner::Runner(Model& model, const Stage& stage, const Observe& observe)
    : Runner(model, stage, model.weights[stage.component]->find(stage.program().weights)) {
  model.observed = stage.component;
  if (observe) executor_.observe(observe(stage.compilation));
}

Runner::Runner(Model& model, const Stage& stage, const std::vector<runtime::BufferView>& kept)
    : executor_(model.host.device, stage.program(), stage.binaries, kept),
      stream_(executor_, model.tensors_of(stage.component), model.host.workers, kept,
              model.deltas_of(stage.component)) {
  for (const runtime::Port& port : stage.program().ports) {
    if (stage.borrowed.contains(port.name)) continue;
    bind(port.name, ports_.try_emplace(port.name, model.host.device, port.bands).first->second);
  }
}

runtime::TensorMemory& Runner::memory(std::string_view port) {
  const auto found = ports_.find(port);
  ensure(found != ports_.end(), "{} has no port {}", executor_.program().name, port);
  return found->second;
}

void Runner::fill(std::string_view port, std::span<const float> values) {
  runtime::TensorMemory& to = memory(port);
  const size_t room = to.bytes() / sizeof(float);
  ensure(!values.empty() && room % values.size() == 0, "{} values do not tile the port {}", values.size(), port);
  if (room == values.size()) return to.upload(std::as_bytes(values));
  std::vector<float> tiled;
  tiled.reserve(room);
  while (tiled.size() < room) tiled.insert(tiled.end(), values.begin(), values.end());
  to.upload(std::as_bytes(std::span(tiled)));
}

void Runner::fill_ids(std::string_view port, std::span<const int32_t> ids) { memory(port).upload(std::as_bytes(ids)); }

Task Runner::run(Reporter report) {
  executor_.start(std::exchange(changed_, Rate::Step));
  while (true) {
    const size_t end = stream_.begin_block();
    while (!stream_.advance()) co_await kPause;
    while (!executor_.advance_to(end)) {
      if (report) report(executor_.progress());
      co_await keep_pace(executor_.device());
    }
    if (end == executor_.program().operations.size()) co_return;
    executor_.device().submit();
    if (report) report(executor_.progress());
    co_await keep_pace(executor_.device());
  }
}

Task keep_pace(runtime::Device& device) {
  while (!device.wants_more()) co_await kPause;
}

Task download(Model& model, const runtime::TensorMemory& from, std::string source, std::vector<float>& to) {
  runtime::Device& device = model.host.device;
  while (!device.idle()) co_await kPause;
  model.downloaded.resize(from.bytes() / sizeof(float));
  from.download(std::as_writable_bytes(std::span(model.downloaded)));
  while (!device.idle()) co_await kPause;
  to = std::exchange(model.downloaded, {});

  if (!std::ranges::all_of(to, [](float value) { return std::isfinite(value); })) {
    const bool narrow = model.options.compiler.precision == Precision::Half;
    fail(Fault::Input,
         "{} gave NaN or infinity. {} weights are probably damaged or badly merged: download the model again, or try "
         "another. If it works in other tools, `sfumato verify` finds the operation at fault.",
         source, narrow ? "It may overflow f16: try --precision f32. Otherwise its" : "Its");
  }
  // After a reset, a driver may go on reporting success, and give back nothing but zeros.
  if (device.target().is_gpu() && std::ranges::all_of(to, [](float value) { return value == 0; })) {
    fail(Fault::Environment, "{} gave only zeros, so {} was probably lost. Try again, or use another --device.", source,
         device.description());
  }
}

}  // namespace sfumato::pipeline
