#include <fmt/ranges.h>

#include <algorithm>

#include "base/byte_count.h"
#include "cli/reports.h"

namespace sfumato::cli {
namespace {

/// Two columns, the first as wide as it needs to be.
class Fields {
 public:
  template <typename... Args>
  void add(std::string name, fmt::format_string<Args...> format, Args&&... args) {
    width_ = std::max(width_, name.size());
    rows_.emplace_back(std::move(name), fmt::format(format, std::forward<Args>(args)...));
  }

  std::string text() const {
    std::string result;
    for (const auto& [name, value] : rows_) result += fmt::format("{:<{}}  {}\n", name, width_, value);
    return result;
  }

 private:
  std::vector<std::pair<std::string, std::string>> rows_;
  size_t width_ = 0;
};

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe(const api::Report& report) {
  const api::Settings& settings = report.settings;
  const pipeline::Sampling& sampling = settings.sampling;
  std::string text =
      fmt::format("{}x{}, {}{} of {} ({}), {}", settings.width, settings.height,
                  sampling.skipped_before > 0 ? fmt::format("the last {} of ", sampling.steps_run()) : "",
                  counted(sampling.steps, "step"), name_of(sampling.sampler), name_of(sampling.schedule),
                  settings.guidance > 1 ? fmt::format("guidance {}", settings.guidance) : "no guidance");
  if (!settings.loras.empty()) text += ", " + counted(std::ssize(settings.loras), "LoRA");
  const int64_t controls = std::ssize(report.request.controls) - settings.idle_controls;
  if (controls > 0) text += ", " + counted(controls, "ControlNet");
  if (const auto& hires = settings.hires) {
    text +=
        fmt::format(", then {} at {}x{}", counted(hires->sampling.steps_run(), "step"), hires->width, hires->height);
  }
  if (settings.refiner) text += ", refined";
  if (report.request.mask) text += fmt::format(", into the {}x{} photo", settings.final_width, settings.final_height);
  return text;
}

/// Metadata can hold a thumbnail or a whole training log.
std::string abridge(const std::string& value) {
  size_t end = std::min<size_t>(value.find('\n'), 100);
  if (end >= value.size()) return value;
  while (end > 0 && (value[end] & 0xC0) == 0x80) --end;
  return value.substr(0, end) + "...";
}

std::string profile_table(const api::GraphProfile& graph, double peak) {
  size_t width = graph.total.name.size();
  for (const api::KernelTime& kernel : graph.kernels) width = std::max(width, kernel.name.size());
  const auto row = [&](std::string_view name, const api::KernelTime& kernel) {
    const double rate = kernel.flops_per_second();
    return fmt::format("{:<{}} {:>9} {:>10.1f} {:>6.1f}% {:>8.1f} {:>7.0f}%\n", name, width, kernel.launches,
                       1e3 * kernel.seconds, 100 * kernel.seconds / graph.total.seconds, rate / 1e9, 100 * rate / peak);
  };
  std::string table = fmt::format("\n{:<{}} {:>9} {:>10} {:>7} {:>8} {:>8}\n", graph.total.name, width, "launches",
                                  "ms", "time", "GFLOP/s", "of peak");
  for (const api::KernelTime& kernel : graph.kernels) table += row(kernel.name, kernel);
  return table + row("total", graph.total);
}

void add_model(Fields& fields, const api::Description& description) {
  if (!description.family.empty()) fields.add("family", "{}", description.family);
  for (const auto& part : description.parts) {
    fields.add(part.name, "{}, {:.1f} M parameters, {}, {}", counted(part.tensors, "tensor"), part.parameters / 1e6,
               format_bytes(part.bytes), fmt::join(part.stored_types, " and "));
  }
  if (description.spec) {
    for (auto& [name, value, reason] : api::facts_of(*description.spec)) {
      std::ranges::replace(name, '_', ' ');
      fields.add(name, "{}, from {}", value, reason.source);
    }
  }
  for (auto [name, value] : description.details) {
    std::ranges::replace(name, '_', ' ');
    fields.add(name, "{}", value);
  }
  if (!description.problem.empty()) fields.add("cannot draw", "{}", description.problem);
}

}  // namespace

std::string summary_of(const api::Generated& generated) {
  const std::string flagged = generated.flagged.empty() ? ""
                                                        : fmt::format(" The safety checker objected to {}, not saved.",
                                                                      counted(std::ssize(generated.flagged), "other"));
  return fmt::format("Drew {} in {:.1f} s: {}.{}", counted(std::ssize(generated.images), "image"),
                     generated.report.seconds.total, describe(generated.report), flagged);
}

std::string summary_of(const api::Built& built) {
  const package::Manifest& manifest = built.manifest;
  const std::string draw = manifest.has_runner()
                               ? fmt::format("{} generate", (built.folder / package::kRunnerName).string())
                               : fmt::format("sfumato generate -m {}", built.folder.string());
  return fmt::format("Built {} for {} in {:.1f} s, with {}. To draw: {} -p PROMPT", built.folder.string(),
                     manifest.target.name, built.seconds,
                     counted(built.kernels_compiled + built.kernels_cached, "kernel"), draw);
}

std::string as_text(const api::PackageDescription& package) {
  const package::Manifest& manifest = package.manifest;
  Fields fields;
  fields.add("kind", "package (format {}), built from {} by Sfumato {}", manifest.version, manifest.model_name,
             manifest.made_by);
  fields.add("target", "{}, precision {}, weights {}", manifest.target.name, api::flag_value(manifest.precision),
             manifest.weights_name());
  fields.add("kernels", "{}, {}", package.kernels, format_bytes(manifest.kernel_file.bytes));
  fields.add("runner", "{}", manifest.has_runner() ? package::kRunnerName : "none");
  add_model(fields, package.model);
  return fields.text();
}

std::string as_text(const api::Description& description) {
  Fields fields;
  fields.add("kind", "{} ({})", name_of(description.kind), description.format);
  add_model(fields, description);

  std::string text = fields.text();
  if (!description.metadata.empty()) text += "metadata\n";
  for (const auto& [key, value] : description.metadata) text += fmt::format("  {}: {}\n", abridge(key), abridge(value));
  return text;
}

std::string as_text(const api::ImageDescription& image) {
  return fmt::format(
      "A {}x{} {} image{}\n", image.width, image.height, image.format,
      image.parameters ? ", whose parameters text is:\n\n" + *image.parameters : " with no parameters text.");
}

std::string as_text(const api::DeviceList& devices) {
  Fields fields;
  for (const api::DeviceInfo& device : devices.usable) {
    if (device.kind == "cpu") {
      fields.add(device.name, "{}, {} available", device.description, format_bytes(device.available_memory));
    } else {
      fields.add(device.name, "{} ({}), {}, driver {}", device.description, device.kind,
                 format_bytes(device.available_memory), device.driver);
    }
    fields.add("", "targets: {}; the default is {}, in {}", fmt::join(device.targets, ", "), device.target,
               api::flag_value(device.precision));
  }
  for (const auto& [name, reason] : devices.unavailable) fields.add(name, "unavailable: {}", reason);
  return fields.text();
}

std::string as_text(const api::Benchmark& benchmark) {
  const api::Report& report = benchmark.report;
  const api::Seconds& seconds = report.seconds;
  Fields fields;
  fields.add("device", "{}", report.device);
  fields.add("target", "{}, in {}", report.target, api::flag_value(report.precision));
  fields.add("request", "{}, {}, batch of {}", report.spec.family, describe(report), report.settings.batch_size);
  fields.add("compile", "{:.3f} s ({} kernels compiled, {} cached)", seconds.compile, report.kernels_compiled,
             report.kernels_cached);
  fields.add("load", "{:.3f} s", seconds.load);
  if (seconds.probe > 0) fields.add("probe", "{:.3f} s", seconds.probe);
  fields.add("text", "{:.3f} s", seconds.text);
  if (seconds.encode > 0) fields.add("encode", "{:.3f} s", seconds.encode);
  fields.add("step", "{:.3f} s (median)", seconds.step);
  if (seconds.upscale > 0) fields.add("upscale", "{:.3f} s", seconds.upscale);
  fields.add("decode", "{:.3f} s", seconds.decode);
  fields.add("total", "{:.3f} s", seconds.total);
  fields.add("peak memory", "{}", format_bytes(report.peak_memory_bytes));
  if (benchmark.lora_switch_seconds) fields.add("LoRA switch", "{:.3f} s", *benchmark.lora_switch_seconds);
  if (!benchmark.profile) return fields.text();

  const double peak = benchmark.profile->peak_flops_per_second;
  fields.add("device peak", "{:.1f} GFLOP/s", peak / 1e9);
  std::string text = fields.text();
  for (const api::GraphProfile& graph : benchmark.profile->graphs) text += profile_table(graph, peak);
  return text;
}

std::string as_text(const api::Verification& verification) {
  Fields fields;
  fields.add("device", "{}", verification.device);
  for (const api::GraphCheck& check : verification.graphs) {
    fields.add(check.graph, "{} checked, worst error {:.1e}", counted(check.operations, "operation"),
               check.worst_error);
  }
  const std::string verdict = fmt::format("Every operation is within {} of the reference.\n", verification.tolerance());
  return fields.text() + (verification.passed() ? verdict : "");
}

std::string as_text(const api::Tuned& tuned) {
  constexpr size_t kMostRows = 25;
  const auto row = [](std::string_view name, double before, double after) {
    return fmt::format("{:>10.4f} {:>10.4f} {:>7.2f}x  {}\n", before, after, after > 0 ? before / after : 1, name);
  };
  std::string text = fmt::format("Seconds in one picture, on {}\n{:>10} {:>10} {:>8}  Kernel\n", tuned.device, "Before",
                                 "After", "Speed-up");
  const std::span standings(tuned.standings);
  for (const auto& each : standings.first(std::min(kMostRows, standings.size()))) {
    text += row(fmt::format("{} at {}", each.subject.op, fmt::join(each.subject.shape, "x")), each.before * each.runs,
                each.after * each.runs);
  }
  text += row("all " + counted(std::ssize(standings), "kernel"), tuned.before(), tuned.after());
  if (standings.size() < tuned.subjects) {
    text += fmt::format("{} more are still to be timed.\n", tuned.subjects - standings.size());
  }
  return text + fmt::format("The records are in {}\n", tuned.records.string());
}

}  // namespace sfumato::cli
