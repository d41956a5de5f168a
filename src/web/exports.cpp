// The module's entry points. An instance has one device, and either tests it or opens one model on it. A failure
// leaves without running destructors, so the worker then drops the instance, unless `begin_drawing` refused.

#include <optional>
#include <string>

#include "selftest/self_test.h"
#include "target/webgpu.h"
#include "web/drawing.h"
#include "web/events.h"
#include "web/host_files.h"
#include "web/request.h"
#include "web/tuning.h"

#ifdef __wasm__
#define SFUMATO_EXPORT(name) __attribute__((export_name(#name))) sfumato_##name
#else
#define SFUMATO_EXPORT(name) sfumato_##name
#endif

namespace sfumato::web {
namespace {

struct Instance {
  /// The argument of the next call, as JSON.
  std::string input;
  std::unique_ptr<HostDevice> device;
  std::unique_ptr<selftest::SelfTest> test;
  std::unique_ptr<OpenModel> model;
  std::unique_ptr<Drawing> drawing;
  std::optional<pipeline::Task> tuning;
};

Instance& instance() {
  static Instance only;
  return only;
}

target::WebGpuAbilities read_abilities(Fields& fields) {
  target::WebGpuAbilities abilities{.shader_f16 = fields.flag("shaderF16"), .subgroups = fields.flag("subgroups")};
  const auto read = [&](std::string_view name, auto& limit) { limit = fields.integer(name).value_or(limit); };
  read("maxBufferSize", abilities.max_buffer_size);
  read("maxStorageBufferBindingSize", abilities.max_storage_buffer_binding_size);
  read("maxStorageBuffersPerShaderStage", abilities.max_storage_buffers_per_shader_stage);
  read("maxComputeWorkgroupStorageSize", abilities.max_compute_workgroup_storage_size);
  read("maxComputeInvocationsPerWorkgroup", abilities.max_compute_invocations_per_workgroup);
  read("maxComputeWorkgroupSizeX", abilities.max_compute_workgroup_size_x);
  read("subgroupMinSize", abilities.subgroup_min_size);
  return abilities;
}

}  // namespace

extern "C" {

/// Where to write the next call's argument.
char* SFUMATO_EXPORT(reserve_input)(size_t bytes) {
  instance().input.resize(bytes);
  return instance().input.data();
}

void SFUMATO_EXPORT(open_device)() {
  Fields fields(instance().input);
  target::Target target = target::webgpu_target(read_abilities(fields));
  // So that `sfumato build --target webgpu` takes a page's tuning records, and a page those of a site.
  target.name = "webgpu";
  if (fields.flag("software")) {
    // SwiftShader takes seconds to compile a large tile, and has no multiprocessors to fill.
    target.registers = 26;
    target.workers = 1;
  }
  instance().device = std::make_unique<HostDevice>(fields.text("description").value_or(""), target,
                                                   fields.integer("memory").value_or(0));
  report_choices();
}

void SFUMATO_EXPORT(begin_self_test)() {
  HostDevice& device = *instance().device;
  instance().test = std::make_unique<selftest::SelfTest>(device, device, Precision::Half, std::nullopt);
}

void SFUMATO_EXPORT(describe_file)() {
  report_file(checkpoint::describe(host_files(), Fields(instance().input).text("path").value_or("")));
}

void SFUMATO_EXPORT(open_model)() {
  Instance& self = instance();
  self.model = std::make_unique<OpenModel>(*self.device, Fields(self.input));
  report_model(self.model->name, self.model->model.checkpoint.spec);
}

void SFUMATO_EXPORT(begin_drawing)(bool previews) {
  instance().drawing = std::make_unique<Drawing>(*instance().model, read_request(Fields(instance().input)), previews);
}

/// The instance is good for nothing else afterwards.
void SFUMATO_EXPORT(begin_tuning)(double seconds) {
  instance().tuning.emplace(tune_model(*instance().model, read_request(Fields(instance().input)), seconds));
}

/// Does a little of the test, the drawing or the tuning, and tells whether that was the end.
bool SFUMATO_EXPORT(advance)() {
  Instance& self = instance();
  if (self.drawing) return self.drawing->advance();
  if (self.tuning) return self.tuning->advance();
  const bool done = self.test->advance();
  if (done) report_self_test(self.test->mismatch());
  return done;
}

/// Whether it is finished or not.
void SFUMATO_EXPORT(end_drawing)() { instance().drawing.reset(); }
}

}  // namespace sfumato::web
