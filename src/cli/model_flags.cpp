#include <utility>

#include "api/devices.h"
#include "cli/flags.h"

namespace sfumato::cli {

void add_model_flags(CommandLine& line, Draft& draft, std::string model_help) {
  api::Overrides& overrides = draft.options.overrides;
  line.add_heading("Model");
  line.add({"-m,--model", "MODEL", std::move(model_help), into(draft.options.model), {"demo"}});
  line.add({"--vae", "MODEL", "A VAE to use in place of the model's", into(overrides.vae)});
  line.add({"--unet,--diffusion-model", "MODEL", "Likewise a UNet. With every part given, -m is not needed",
            path_into(overrides.unet)});
  line.add({"--text-encoder,--clip_l", "MODEL", "Likewise the first text encoder", path_into(overrides.text_encoder)});
  line.add({"--text-encoder-2,--clip_g", "MODEL", "Likewise SDXL's second", path_into(overrides.text_encoder_2)});
  line.add({"--prediction", "eps|v", "What the model predicts. Default: detected",
            [&](auto&, auto& text) { api::choose_prediction(text, draft.options); }});
  line.add({"--zero-terminal-snr", "", "The model was trained to start from pure noise. Default: detected",
            [&](auto&, auto&) { overrides.zero_terminal_snr = true; }});
  line.add({"--preset", "turbo|lightning|lcm|none", "Settings for a distilled model or LoRA. Default: detected",
            [&](auto&, auto& text) { api::choose_preset(text, draft.options); }});
  line.add({"--no-safety-checker", "", "Leave out the safety checker of a model that has one",
            turn_off(overrides.safety_checker)});
}

void add_compiler_flags(CommandLine& line, Draft& draft, const char* target_help) {
  api::Options& options = draft.options;
  line.add_heading("Device");
  line.add(choice_flag("--device", {"auto", "cpu", "cuda", "vulkan", "metal", "webgpu"},
                       ", with an optional :index. Default: $SFUMATO_DEVICE, else auto", into(draft.device)));
  line.add(
      {"--target", "NAME",
       target_help != nullptr ? target_help : "A preset that asks for less than the device has; `devices` lists them",
       [&](auto&, auto& text) { options.device.target = lower_case(text); }, api::target_names()});
  line.add({"--threads", "N", "Default: one for each usable core", into(options.device.threads)});
  line.add({"--precision", "f32|f16|bf16|int8",
            "The arithmetic; bf16 and int8 are for CPUs. Default: f16 where a GPU has it",
            [&](auto&, auto& text) { api::choose_precision(text, options); }});
  line.add({"--weights", "f32|f16|bf16|q8|q4", "How weights are held. Default: as stored; f16 on a GPU",
            [&](auto&, auto& text) { api::choose_weights(text, options); }});
  line.add({"--dump", "DIR", "Write the IR after each pass, and each kernel's source", into(options.dump)});
}

void add_device_flags(CommandLine& line, Draft& draft) {
  add_compiler_flags(line, draft);
  add_tuning_flag(line, draft);
  line.add({"--max-memory", "SIZE", "Plan within this much, such as 2.5G",
            [&](auto& flag, auto& text) { draft.options.max_memory = parse_bytes(flag, text); }});
  line.add(
      {"--package", "DIR", "Take the kernels from a package of the model's architecture", into(draft.options.package)});
}

void add_tuning_flag(CommandLine& line, Draft& draft) {
  line.add({"--no-tuning", "", "Ignore what `tune` has found", turn_off(draft.options.use_tuning)});
}

void add_self_test_flag(CommandLine& line, Draft& draft) {
  line.add({"--no-self-test", "", "Use a GPU without testing it first", turn_off(draft.options.device.self_test)});
}

}  // namespace sfumato::cli
