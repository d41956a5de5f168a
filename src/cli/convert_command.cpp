#include "cli/convert_command.h"

#include <array>
#include <nlohmann/json.hpp>

#include "api/convert.h"
#include "base/byte_count.h"
#include "base/error.h"

namespace sfumato::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  sfumato convert -m model.ckpt --weights f16 -o model.safetensors
  sfumato convert -m model.safetensors --format diffusers -o model-folder
  sfumato convert -m model-folder --vae vae.safetensors --lora ink.safetensors:0.8 -o inky.safetensors
  sfumato convert -m model.safetensors --weights q8 -o model-q8.gguf
  sfumato convert -m model.safetensors --format onnx --optimize directml -o model-onnx

EMA weights and all else that drawing does not use are left out. The input is never changed.)";

std::string as_json(const api::Converted& converted, const std::vector<std::string>& warnings) {
  using Json = nlohmann::ordered_json;
  const checkpoint::ModelSpec& spec = converted.spec;
  const Json json{{"output", converted.output.string()},
                  {"format", name_of(converted.format)},
                  {"family", spec.family},
                  {"prediction", spec.needs_probe() ? Json() : Json(name_of(spec.prediction.value))},
                  {"bytes", converted.bytes},
                  {"seconds", converted.seconds},
                  {"peak_memory_bytes", converted.peak_memory_bytes},
                  {"warnings", warnings}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

class ConvertCommand final : public ExtraCommand {
 public:
  Heading heading() const override {
    return {"convert", "Write a model in another format, perhaps smaller, or with a VAE or LoRAs baked in", kExamples};
  }

  void add_flags(CommandLine& line, Draft& draft) override {
    add_model_flags(line, draft, "A checkpoint file, a diffusers folder, owner/repo on the hub, or demo");
    line.add({.names = "--lora",
              .value = "MODEL[:SCALE]",
              .help = "A LoRA to add to the weights, at a scale of 1 by default. Repeats",
              .read =
                  [this](auto& flag, auto& text) {
                    const auto [path, scale] = parse_scaled_path(flag, text);
                    conversion_.loras.push_back({path, scale.value_or(1)});
                  },
              .repeats = true});
    line.add_heading("Output");
    line.add({.names = "-o,--output",
              .value = "PATH",
              .help = "A file; for diffusers and ONNX, a new folder or a converted one to replace",
              .read = path_into(conversion_.output),
              .required = true});
    line.add({"--format", "safetensors|diffusers|gguf|onnx", "Default: as the output's name ends",
              [this](auto&, auto& text) { conversion_.format = api::parse_model_format(text); }});
    line.add({"--weights", "f32|f16|bf16|q8|q4", "q8 and q4 are for GGUF. Default: as stored; for plain ONNX, f32",
              [&](auto&, auto& text) { api::choose_weights(text, draft.options); }});
    line.add({"--precision", "f32|f16|bf16", "Another name for --weights", [this](auto& flag, auto& text) {
                precision_ =
                    std::array{DType::F32, DType::F16, DType::BF16}[parse_choice(flag, text, {"f32", "f16", "bf16"})];
              }});
    line.add({"--dialect", "sd.cpp|comfyui", "Of GGUF: the whole model, or the UNet alone. Default: sd.cpp",
              [this](auto&, auto& text) { conversion_.dialect = api::parse_gguf_dialect(text); }});
    line.add({"--optimize", "directml|cuda", "For ONNX: use ONNX Runtime's fused ops for that provider, and f16",
              into(conversion_.optimize)});
    line.add({"--threads", "N", "Default: one for each usable core", into(draft.options.device.threads)});
  }

  void read_flags(const CommandLine& line, Draft& draft) override {
    line.read_flags();
    std::optional<DType>& weights = draft.options.weights;
    if (weights && precision_ && weights != precision_) {
      fail(Fault::Input, "--weights {} and --precision {} disagree. Leave one out.", name_of(*weights),
           name_of(*precision_));
    }
    if (precision_) weights = precision_;
  }

  void run(const Arguments& arguments, Outlet& outlet, const api::Facilities& facilities) override {
    conversion_.written = [&](uint64_t bytes, uint64_t total) { outlet.console().show_written(bytes, total); };
    const api::Converted converted = api::convert_model(arguments.options, conversion_, outlet.listener(), facilities);
    if (arguments.json) return outlet.print(as_json(converted, outlet.warnings()));
    outlet.console().say(fmt::format("Wrote {}: {} as {}, {}, in {:.1f} s.", converted.output.string(),
                                     converted.spec.family, name_of(converted.format), format_bytes(converted.bytes),
                                     converted.seconds));
  }

 private:
  api::Conversion conversion_;
  std::optional<DType> precision_;
};

}  // namespace

std::shared_ptr<ExtraCommand> convert_command() { return std::make_shared<ConvertCommand>(); }

}  // namespace sfumato::cli
