#include "base/error.h"
#include "cli/flags.h"

namespace sfumato::cli {
namespace {

/// `inline_flag` is the one that takes the text itself.
template <typename Target>
Flag::Reader text_file_into(Target& target, const CommandLine& line, Draft& draft, const char* inline_flag) {
  return [&, inline_flag](const std::string& flag, const std::string& path) {
    if (line.has(inline_flag)) fail(Fault::Input, "{} and {} were both given. Leave one out.", inline_flag, flag);
    const std::string text = api::read_text(parse_path(flag, path), draft.listener());
    if (text.empty())
      draft.messages.push_back({api::Message::Kind::Warning, fmt::format("{} {} is empty.", flag, path)});
    target = text;
    draft.filing.sources.emplace_back(path);
  };
}

}  // namespace

void add_size_flags(CommandLine& line, Draft& draft) {
  api::Request& request = draft.request;
  line.add({"-W,--width", "N", "In pixels. Default: the model's native size", into(request.width)});
  line.add({"-H,--height", "N", "In pixels. Default: the model's native size", into(request.height)});
  line.add(
      {"--cfg-scale", "X", "Guidance; 1 or less takes one pass instead of two. Default: 7", into(request.guidance)});
  line.add({"--batch-size", "N", "Images sampled at once. Default: 1", into(request.batch_size)});
}

void add_prompt_flags(CommandLine& line, Draft& draft) {
  api::Request& request = draft.request;
  line.add_heading("Picture");
  line.add({"-p,--prompt", "TEXT", "What to draw, in AUTOMATIC1111's syntax: (red:1.2), [a:b:0.4], BREAK, AND",
            into(request.prompt)});
  line.add({"-n,--negative-prompt", "TEXT", "What to steer away from", into(request.negative_prompt)});
  line.add({"--prompt-file", "PATH", "A text file or a pipe, all of which is the prompt. - is standard input",
            text_file_into(request.prompt, line, draft, "--prompt")});
  line.add({"--negative-prompt-file", "PATH", "Likewise the negative prompt",
            text_file_into(request.negative_prompt, line, draft, "--negative-prompt")});
  line.add({"--literal-prompt", "", "Read the prompts as plain words, up to 75 tokens, as diffusers does",
            into(request.literal_prompt)});
  add_size_flags(line, draft);
  line.add({"--guidance-rescale", "X", "From 0 to 1: tames the contrast of strong guidance. Try 0.7",
            into(request.guidance_rescale)});
  line.add({"--clip-skip", "N", "Counted as in AUTOMATIC1111. Default: 1", into(request.clip_skip)});
  line.add({"--seed", "N", "Without one, or with -1, `generate` picks one and prints it",
            [&](auto& flag, auto& text) { draft.seed = parse_seed(flag, text); }});
}

void add_sampling_flags(CommandLine& line, Draft& draft, const char* default_steps) {
  api::Request& request = draft.request;
  line.add({"--steps", "N", default_steps, into(request.steps)});
  Words samplers;
  for (const pipeline::Sampler sampler : api::every_sampler()) samplers.emplace_back(name_of(sampler));
  line.add(choice_flag("--sampler,--sampling-method", samplers, ". Default: the folder's, else dpm++2m",
                       [&](auto&, auto& text) {
                         const auto choice = api::parse_sampler(text);
                         request.sampler = choice.sampler;
                         draft.samplers_schedule = choice.schedule;
                       }));
  Words schedules;
  for (const pipeline::Schedule schedule : pipeline::every_schedule()) schedules.emplace_back(name_of(schedule));
  line.add(choice_flag("--schedule,--scheduler", schedules, "",
                       [&](auto&, auto& text) { request.schedule = api::parse_schedule(text); }));
  line.add({"--eta", "X", "From 0 to 1: the fresh noise in a step, for the samplers that add any", into(request.eta)});
  line.add({"--rng", "cpu|cuda", "cpu gives diffusers' noise and cuda AUTOMATIC1111's. Default: cpu",
            [&](auto&, auto& text) { request.rng = api::parse_rng(text); }});
}

void add_adapter_flags(CommandLine& line, Draft& draft) {
  api::Request& request = draft.request;
  line.add_heading("LoRAs and embeddings");
  line.add({.names = "--lora",
            .value = "MODEL[:SCALE]",
            .help = "A LoRA, at a scale of 1 by default. Repeats",
            .read =
                [&](auto& flag, auto& text) {
                  const auto [path, scale] = parse_scaled_path(flag, text);
                  request.loras.push_back(draft.original && !scale ? api::lora_as_in(*draft.original, path)
                                                                   : pipeline::Lora{path, scale.value_or(1)});
                },
            .repeats = true});
  line.add({"--lora-dir,--lora-model-dir", "DIR",
            "Where the prompt's <lora:name:0.8> are, and those that --lora gives by name",
            [&](auto& flag, auto& text) { request.lora_folder = parse_folder(flag, text); }});
  line.add({.names = "--embedding",
            .value = "MODEL",
            .help = "A textual inversion, which the prompts call by its file's name. Repeats",
            .read = [&](auto& flag, auto& text) { request.embeddings.push_back(parse_path(flag, text)); },
            .repeats = true});
  line.add({"--embeddings-dir,--embd-dir", "DIR", "A folder of them", path_into(request.embedding_folder)});
}

void finish_prompt_flags(const CommandLine& line, Draft& draft) {
  api::Request& request = draft.request;
  if (draft.samplers_schedule && (!request.schedule || !line.has("--schedule")))
    request.schedule = draft.samplers_schedule;
  draft.picked_seed = !draft.seed && draft.command == Command::Generate;
  request.seed = draft.picked_seed ? api::pick_seed() : draft.seed.value_or(0);
  if (draft.command == Command::Generate && !draft.original && !line.has("--prompt") && !line.has("--prompt-file")) {
    fail(Fault::Input, "--prompt is needed, or else --prompt-file or --from. Say what to draw.");
  }
}

}  // namespace sfumato::cli
