#include "devices/metal/pipeline_cache.h"

#include "base/error.h"

namespace sfumato::devices::metal {
namespace {

constexpr size_t kCompilationsAtOnce = 8;
constexpr NSUInteger kLanguageVersion3_0 = 3 << 16;

/// From the comment on its first line.
std::string_view kernel_name(std::string_view source) {
  return source.starts_with("// ") ? source.substr(3, source.find('\n') - 3) : "unnamed";
}

Object compile_options(const Frameworks& frameworks) {
  auto options = frameworks.find_class("MTLCompileOptions").send<Object>("new");
  // The default version depends on the SDK that the program was linked with.
  options.send("setLanguageVersion:", kLanguageVersion3_0);
  // Fast math assumes that there is no NaN. From macOS 15 this sets both the safe mode and the precise functions.
  options.send("setFastMathEnabled:", false);
  return options;
}

Object build_pipeline(const Object& device, const std::string& source) {
  const Frameworks& frameworks = device.frameworks();
  std::string problem = "it has no entry point";
  const Object library = device.attempt("newLibraryWithSource:options:error:", problem, frameworks.make_string(source),
                                        compile_options(frameworks));
  const Object entry_point = frameworks.make_string(runtime::GpuBinaryHeader::kEntryPoint);
  const Object function = library ? library.send<Object>("newFunctionWithName:", entry_point) : Object();
  Object pipeline =
      function ? device.attempt("newComputePipelineStateWithFunction:error:", problem, function) : Object();
  if (pipeline) return pipeline;
  // Only a diagnostic points into the source. Otherwise the compiler, a separate process, is out of reach or has died.
  ensure(problem.find("program_source:") == std::string::npos, "Metal rejects kernel '{}': {}", kernel_name(source),
         problem);
  fail(Fault::Environment, "Metal could not compile kernel '{}' for {}: {}. Update macOS, or choose another --device.",
       kernel_name(source), device.text("name"), problem);
}

/// Both limits depend on the kernel, and Metal skips a launch that exceeds the first without a word.
std::string shortfall(const Object& pipeline, const runtime::GpuBinaryHeader& header, NSUInteger least_width) {
  const auto threads = pipeline.send<NSUInteger>("maxTotalThreadsPerThreadgroup");
  if (threads < header.threads) return fmt::format("{} threads in a group, but gets {}", header.threads, threads);
  const auto width = pipeline.send<NSUInteger>("threadExecutionWidth");
  if (header.subgroup_size == 0 ? width >= least_width : width == header.subgroup_size) return {};
  return fmt::format("SIMD groups of {}, but gets {}", header.subgroup_size == 0 ? least_width : header.subgroup_size,
                     width);
}

Object usable_pipeline(const Object& device, const std::string& source, const runtime::GpuBinaryHeader& header,
                       int subgroup_size) {
  Object pipeline = build_pipeline(device, source);
  if (const std::string lack = shortfall(pipeline, header, subgroup_size); !lack.empty()) {
    fail(Fault::Environment, "kernel '{}' needs {} on {}. Choose another --device.", kernel_name(source), lack,
         device.text("name"));
  }
  return pipeline;
}

}  // namespace

PipelineCache::PipelineCache(Object device, int subgroup_size)
    : device_(std::move(device)), subgroup_size_(subgroup_size) {
  constexpr const char* kUseEveryCore = "setShouldMaximizeConcurrentCompilation:";  // From macOS 13.3.
  if (device_.responds_to(kUseEveryCore)) device_.send(kUseEveryCore, true);
}

std::shared_future<Object> PipelineCache::compile(const runtime::GpuBinary& binary) {
  std::shared_future<Object>& pipeline = known_[hash_of(binary.code)];
  if (pipeline.valid()) return pipeline;
  if (latest_.size() == kCompilationsAtOnce) {
    latest_.front().wait();
    latest_.pop_front();
  }
  std::string source(reinterpret_cast<const char*>(binary.code.data()), binary.code.size());
  pipeline = std::async(std::launch::async, usable_pipeline, device_, std::move(source), binary.header, subgroup_size_);
  return latest_.emplace_back(pipeline);
}

}  // namespace sfumato::devices::metal
