#include "pipeline/stage.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace sfumato::pipeline {

uint64_t Stage::working_bytes() const {
  uint64_t bytes = program().arena_bytes;
  for (const runtime::Port& port : program().ports) bytes += port.bytes();
  return bytes;
}

Runner::Runner(Model& model, const Stage& stage, const Observe& observe)
    : executor_(model.host.device, stage.program(), stage.binaries,
                model.weights[stage.component]->request(stage.program().weights)) {
  for (const runtime::Port& port : stage.program().ports) {
    ports_[port.name] = model.host.device.allocate(port.bytes());
    bind(port.name, *ports_[port.name]);
  }
  if (observe) executor_.observe(observe(stage.compilation));
}

runtime::BufferView Runner::memory(std::string_view port) const {
  const auto& ports = executor_.program().ports;
  const auto found = std::ranges::find(ports, port, &runtime::Port::name);
  ensure(found != ports.end(), "{} has no port {}", executor_.program().name, port);
  return {ports_.find(port)->second.get(), 0, found->bytes()};
}

void Runner::fill(std::string_view port, std::span<const float> values) {
  const runtime::BufferView to = memory(port);
  const size_t room = to.size / sizeof(float);
  ensure(!values.empty() && room % values.size() == 0, "{} values do not tile the port {}", values.size(), port);
  std::vector<float> tiled;
  tiled.reserve(room);
  while (tiled.size() < room) tiled.insert(tiled.end(), values.begin(), values.end());
  executor_.device().upload(std::as_bytes(std::span(tiled)), to);
}

void Runner::fill_ids(std::string_view port, std::span<const int32_t> ids) {
  const runtime::BufferView to = memory(port);
  ensure(ids.size_bytes() == to.size, "{} ids do not fill the port {}", ids.size(), port);
  executor_.device().upload(std::as_bytes(ids), to);
}

Task Runner::run(std::function<void(double)> report) {
  executor_.start(std::exchange(changed_, Rate::Step));
  while (!executor_.advance()) {
    if (report) report(executor_.progress());
    do {
      co_await kPause;
    } while (!executor_.device().wants_more());
  }
  // Running ahead of the device would make progress a lie and cancelling slow.
  while (!executor_.device().idle()) co_await kPause;
}

Task download(Model& model, runtime::BufferView from, std::string source, std::vector<float>& to) {
  runtime::Device& device = model.host.device;
  while (!device.idle()) co_await kPause;
  model.downloaded.resize(from.size / sizeof(float));
  device.download(from, std::as_writable_bytes(std::span(model.downloaded)));
  while (!device.idle()) co_await kPause;
  to = std::exchange(model.downloaded, {});

  if (!std::ranges::all_of(to, [](float value) { return std::isfinite(value); })) {
    fail(Fault::Input,
         "{} gave NaN or infinity. Its weights are probably damaged or badly merged: download the model again, or try "
         "another. If it works in other tools, `sfumato verify` finds the operation at fault.",
         source);
  }
}

}  // namespace sfumato::pipeline
