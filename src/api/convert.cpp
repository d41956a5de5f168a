#include "api/convert.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "api/cancellable_workers.h"
#include "api/choices.h"
#include "api/devices.h"
#include "api/host_files.h"
#include "api/locate.h"
#include "api/model_files.h"
#include "api/named_paths.h"
#include "api/session.h"
#include "base/ascii.h"
#include "base/error.h"
#include "checkpoint/description.h"
#include "convert/pipeline_files.h"
#include "convert/safeguards.h"
#include "convert/writers.h"
#include "formats/endings.h"
#include "onnx/export.h"
#include "os/memory.h"
#include "os/thread_pool.h"
#include "pipeline/generation.h"
#include "pipeline/loras.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using formats::GgufDialect;

constexpr std::array kFormats{ModelFormat::Safetensors, ModelFormat::Diffusers, ModelFormat::Gguf, ModelFormat::Onnx};

bool is_folder(ModelFormat format) { return format == ModelFormat::Diffusers || format == ModelFormat::Onnx; }

/// Other tools go by a file's ending, so one that belies its contents is refused.
ModelFormat format_for(const Conversion& conversion) {
  const std::string output = parse_path("--output", conversion.output.string());
  const std::string ending = ascii_lower(conversion.output.extension().string());
  std::optional<ModelFormat> named;
  if (ending == ".safetensors" || ending == ".sft") named = ModelFormat::Safetensors;
  if (ending == ".gguf") named = ModelFormat::Gguf;
  if (!conversion.format && !named) {
    fail(Fault::Input,
         "--format is needed, since {} ends in neither .safetensors nor .gguf. Give safetensors, diffusers, gguf or "
         "onnx.",
         output);
  }
  const ModelFormat format = conversion.format ? *conversion.format : *named;
  if (formats::names_tensor_file(output) && named != format) {
    fail(Fault::Input, "--output {} ends in {}, but --format {} writes {}. Change the name or the format.", output,
         ending, name_of(format), is_folder(format) ? "a folder" : fmt::format("a .{} file", name_of(format)));
  }
  return format;
}

/// Gives a model the answer of its probe, which takes a pass of its UNet.
void settle(checkpoint::ModelSpec& spec, const Options& found, const Listener& listener, const Facilities& facilities) {
  constexpr int64_t kSide = 64;
  constexpr uint64_t kMemory = uint64_t{900} << 20;
  listener.tell(Message::Kind::Note, "Running the UNet once to see what it predicts. --prediction would spare that.");
  const Options options{.model = found.model,
                        .overrides = found.overrides,
                        .device = {.device = "cpu", .threads = found.device.threads},
                        .max_memory = kMemory,
                        .serves_once = true};
  Session session(options, listener, facilities);
  pipeline::Generation generation(session.model(), {.width = kSide, .height = kSide, .guidance = 1});
  while (session.model().checkpoint.spec.needs_probe()) {
    listener.check_cancelled();
    generation.advance();
    if (listener.progress) listener.progress(generation.progress());
  }
  spec = session.model().checkpoint.spec;
  listener.tell(Message::Kind::Note, fmt::format("The model predicts {}.", name_of(spec.prediction.value)));
}

class Converter {
 public:
  Converter(const Options& options, const Conversion& conversion, const Listener& listener,
            const Facilities& facilities)
      : conversion_(conversion),
        output_(conversion.output),
        format_(format_for(conversion)),
        listener_(listener),
        facilities_(facilities),
        options_(options),
        pool_(thread_count(options.device)) {}

  Converted run() && {
    const auto start = std::chrono::steady_clock::now();
    // Whatever can be refused is, before a download.
    check_flags();
    check_inputs_spared();
    check_output();
    options_ = facilities_.locate(std::move(options_), listener_);
    request_ = facilities_.locate_networks(std::move(request_), listener_);
    check_inputs_spared();

    const convert::Job job = open();
    warn_of_losses(job);
    write(job);
    return {output_,
            format_,
            job.model.spec,
            meter_.bytes(),
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
            os::peak_resident_memory()};
  }

 private:
  void warn(std::string text) const { listener_.tell(Message::Kind::Warning, std::move(text)); }
  bool is_bare_unet() const { return format_ == ModelFormat::Gguf && conversion_.dialect == GgufDialect::ComfyUi; }

  onnx::Options onnx_options() const {
    onnx::Options options{.weights = options_.weights};
    if (conversion_.optimize) options.optimize = onnx::parse_provider(*conversion_.optimize);
    return options;
  }

  void check_flags() const {
    if (conversion_.dialect && format_ != ModelFormat::Gguf) warn("--dialect has no effect without --format gguf.");
    if (conversion_.optimize && format_ != ModelFormat::Onnx) warn("--optimize has no effect without --format onnx.");
    if (format_ == ModelFormat::Onnx) return onnx::check_options(onnx_options());
    if (options_.weights && is_quantised(*options_.weights) && format_ != ModelFormat::Gguf) {
      fail(Fault::Input, "--format {} has no type for --weights {}. Use --format gguf, or --weights f16.",
           name_of(format_), name_of(*options_.weights));
    }
  }

  void check_inputs_spared() {
    std::vector<NamedPath> inputs = parts_of(options_.overrides);
    std::ranges::copy(networks_of(request_), std::back_inserter(inputs));
    if (!options_.model.empty()) inputs.push_back({"--model", &options_.model});
    for (const NamedPath& input : inputs) {
      if (*input.path != kDemoModel) convert::check_spares(output_, *input.path, input.flag);
    }
  }

  void check_output() const {
    if (!is_folder(format_)) return os::check_writable(output_);
    convert::check_replaceable(output_);
    const os::AtomicFolder trial(output_);
  }

  convert::Job open() {
    checkpoint::Checkpoint model = open_model(options_, workers_);
    std::vector<Message> messages;
    loras_ = pipeline::open_loras(request_, model, files_, messages);
    for (Message& message : messages) listener_.tell(message.kind, std::move(message.text));
    if (const std::string_view oddity = convert::beyond_diffusers(model.spec.unet);
        format_ == ModelFormat::Diffusers && !oddity.empty()) {
      fail(Fault::Input, "--format diffusers cannot describe this model's UNet, which has {}. Use another format.",
           oddity);
    }
    // A single file may leave the question as open as it was, but a scheduler's config may not.
    if (is_folder(format_) && model.spec.needs_probe()) settle(model.spec, options_, listener_, facilities_);
    model.spec = pipeline::distilled_by(loras_.reports, std::move(model.spec));

    std::shared_ptr<const TensorSource> originals = model.tensors;
    model.tensors = std::make_shared<adapters::MergedTensors>(*originals, loras_.mixture);
    formats::Metadata metadata;
    if (!is_package(options_.model))
      metadata = checkpoint::describe(files_, options_.model, options_.overrides).metadata;
    return {std::move(model), std::move(originals), std::move(metadata), options_.weights, workers_};
  }

  void warn_of_losses(const convert::Job& job) const {
    const checkpoint::ModelSpec& spec = job.model.spec;
    const std::vector<std::string> names = job.originals->names();
    const auto loras_change = [&](const auto& is_such) {
      return std::ranges::any_of(names,
                                 [&](auto& name) { return is_such(name) && loras_.mixture.revision(name) != 0; });
    };
    if (job.weights && is_quantised(*job.weights) &&
        loras_change([&](const std::string& name) { return job.originals->info(name).blocks.has_value(); })) {
      warn(
          "the model is quantised already, so quantising it again may round --lora away. Start from a wider version, "
          "or leave --weights out.");
    }
    if (spec.scheduler && !spec.scheduler->unsupported.empty()) {
      warn(fmt::format("{} says that {}, which is not passed on.", spec.scheduler->file, spec.scheduler->unsupported));
    }
    if (is_bare_unet()) {
      const Overrides& parts = options_.overrides;
      if (!(parts.vae + parts.text_encoder + parts.text_encoder_2).empty() ||
          loras_change([](const std::string& name) { return !name.starts_with("unet."); })) {
        warn("--dialect comfyui holds only the UNet, so changes to the VAE and the text encoders are left out.");
      }
      return;
    }
    if (spec.safety_checker && !is_folder(format_)) {
      warn("a single file has no place for the model's safety checker, so its pictures will not be checked.");
    }
    if (!spec.vae.has_encoder())
      warn("the VAE has no encoder, which diffusers and others need. Give --vae a whole one.");
  }

  void write(const convert::Job& job) {
    if (format_ == ModelFormat::Safetensors) return convert::write_safetensors_file(job, output_, meter_);
    if (format_ == ModelFormat::Gguf) {
      return convert::write_gguf_file(job, conversion_.dialect.value_or(GgufDialect::StableDiffusionCpp), output_,
                                      meter_);
    }
    convert::Folder folder(output_, meter_);
    const bool is_onnx = format_ == ModelFormat::Onnx;
    is_onnx ? onnx::write_models(job.model, onnx_options(), folder) : convert::write_diffusers_weights(job, folder);
    convert::write_pipeline_files(job.model, is_onnx ? convert::Layout::Onnx : convert::Layout::Diffusers, folder);
    folder.finish();
    // Again, since that may have taken minutes.
    convert::check_replaceable(output_);
    folder.commit();
  }

  const Conversion& conversion_;
  const fs::path& output_;
  const ModelFormat format_;
  const Listener& listener_;
  const Facilities& facilities_;
  /// These two have paths once they have been located.
  Options options_;
  Request request_{.loras = conversion_.loras};
  os::ThreadPool pool_;
  CancellableWorkers workers_{pool_, listener_};
  const HostFiles files_;
  pipeline::Loras loras_;
  convert::Meter meter_{[this](uint64_t bytes, uint64_t total) {
    listener_.check_cancelled();
    if (conversion_.written) conversion_.written(bytes, total);
  }};
};

}  // namespace

std::string_view name_of(ModelFormat format) {
  constexpr std::array kNames{"safetensors", "diffusers", "gguf", "onnx"};
  return kNames[static_cast<size_t>(format)];
}

ModelFormat parse_model_format(std::string_view text) {
  return kFormats[parse_choice("--format", text, {"safetensors", "diffusers", "gguf", "onnx"})];
}

GgufDialect parse_gguf_dialect(std::string_view text) {
  return parse_choice("--dialect", text, {"sd.cpp", "comfyui"}) == 0 ? GgufDialect::StableDiffusionCpp
                                                                     : GgufDialect::ComfyUi;
}

Converted convert_model(const Options& options, const Conversion& conversion, const Listener& listener,
                        const Facilities& facilities) {
  return Converter(options, conversion, listener, facilities).run();
}

}  // namespace sfumato::api
