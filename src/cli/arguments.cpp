#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <array>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "api/devices.h"
#include "api/model_files.h"
#include "base/error.h"
#include "cli/completion.h"
#include "cli/values.h"
#include "os/environment.h"

namespace sfumato::cli {
namespace {

constexpr const char* kSamplePrompt = "a lighthouse at dusk";
constexpr int64_t kBenchSteps = 3;

constexpr const char* kGenerateExamples = R"(Examples:
  sfumato generate -m demo -p "a happy yellow star on a black background"
  sfumato generate -m stable-diffusion-v1-5/stable-diffusion-v1-5 -p "a lighthouse at dusk"
  sfumato generate -m model.safetensors -p "a red fox" -n "blurry" -W 768 --seed 1 -o fox.png
  sfumato generate -m ./diffusers-folder -p "a red fox" --sampler euler-a --steps 30 --count 4

`demo` is a built-in toy. It draws a circle, square, triangle, heart or star; red, orange, yellow,
green, blue, purple or pink; happy or sleepy if asked; on a white or black background.
A model named as owner/repo or owner/repo/file.safetensors is downloaded from the Hugging Face hub, once.)";

constexpr const char* kOverview = R"(Examples:
  sfumato generate -m demo -p "a happy yellow star on a black background"
  sfumato generate -m stable-diffusion-v1-5/stable-diffusion-v1-5 -p "a lighthouse at dusk"
  sfumato generate -m model.safetensors -p "a red fox" -o fox.png
  sfumato inspect fox.png

The first uses a built-in toy model. The second downloads Stable Diffusion 1.5, about 2 GB.
`sfumato COMMAND --help` lists a command's flags.)";

constexpr const char* kBuildExamples = R"(Examples:
  sfumato build -m model.safetensors --target cuda:sm_86 -o fox
  sfumato build -m model.safetensors --device vulkan -o fox
  fox/sfumato-run generate -p "a red fox" -W 768
  sfumato build -m model.safetensors -m another.safetensors --target webgpu -o site

The first needs no GPU. The second builds for all that the Vulkan GPU here can do. The last makes a web site.)";

constexpr const char* kTuneExamples = R"(Examples:
  sfumato tune -m model.safetensors --budget 10m
  sfumato tune -m model.safetensors --device cuda -W 768 -H 1024

Ctrl-C loses nothing, and the next run goes on from there. `generate` and `build` use what it finds.)";

constexpr const char* kNarrowerTarget = "A preset that asks for less than the device has; `devices` lists them";

constexpr const char* kRunnerOverview = R"(Examples:
  sfumato-run generate -p "a red fox" -W 768 -o fox.png
  sfumato-run generate -m another-checkpoint.safetensors -p "a red fox"

It has no compiler: the kernels, and by default the model, are those of the package that it is in.)";

using Words = std::vector<std::string>;

/// As CLI11 takes them. Left whole, an empty `--negative-prompt=` would take the next flag as its value.
std::vector<std::string> words_from_last(int argc, const char* const* argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    std::string_view word = argv[index];
    if (word.starts_with("--") && word.find_first_of("= ") == word.size() - 1 && word.ends_with('=')) {
      words.emplace_back();
      word.remove_suffix(1);
    }
    words.emplace_back(word);
  }
  return words;
}

class Parser {
 public:
  explicit Parser(Program program) : is_runner_(program == Program::Runner) {
    if (is_runner_) app_.name(package::kRunnerName)->description("Draws with a package that `sfumato build` made.");
    app_.set_version_flag("--version", fmt::format("sfumato {}", api::version()));
    app_.require_subcommand(0, 1);
    app_.footer(is_runner_ ? kRunnerOverview : kOverview);

    add_command(Command::Generate, "generate", "Draw images from a prompt",
                is_runner_ ? kRunnerOverview : kGenerateExamples);
    add_model_flags();
    add_picture_flags()->required();
    add_sampling_flags("Default: 20");
    add_text("-o,--output", "PATH", result_.output, "A PNG file, or a folder for numbered ones. Default: this folder");
    add_integer("--count", request_.count, "Images in all; image i uses seed + i. Default: 1");
    add_device_flags();
    add_self_test_flag();

    add_command(Command::Inspect, "inspect",
                "Say what a model, adapter, package or generated image is, and how that is known",
                "Examples:\n  sfumato inspect model.safetensors\n  sfumato inspect fox.png --json");
    command_
        ->add_option("file", options_.model,
                     "A safetensors file, a diffusers folder, a package, a name on the hub or a PNG")
        ->type_name("PATH")
        ->required();

    add_command(Command::Devices, "devices", "List the devices that can run a model",
                "Example:\n  sfumato devices --json");

    add_command(Command::Bench, "bench", "Time compiling, loading, the text encoders, a step and the decoder",
                "Example:\n  sfumato bench -m model.safetensors --threads 4 --profile");
    add_model_flags();
    add_picture_flags();
    add_sampling_flags("Default: 3");
    add_device_flags();
    add_self_test_flag();
    command_->add_flag("--profile", result_.profile, "List each kernel's time and share of the device's peak");

    add_command(Command::Verify, "verify", "Check a model's kernels one by one against the reference",
                "Example:\n  sfumato verify -m model.safetensors -W 256 -H 256");
    add_model_flags();
    add_picture_flags();
    add_device_flags();

    if (is_runner_) return;

    add_command(Command::Build, "build", "Compile a model ahead of time into a package", kBuildExamples);
    add_model_flags();
    site_models_ = command_->get_option("--model");
    site_models_->description(site_models_->get_description() + ". With --target webgpu it repeats");
    command_->option_defaults()->group("Package");
    add_text("-o,--output", "DIR", result_.output, "A new folder, or a package to replace")->required();
    add_compiler_flags("The device to build for, which need not be here. Default: that of --device");
    add_tuning_flag();

    add_command(Command::Tune, "tune", "Search for faster kernels for this device", kTuneExamples);
    add_model_flags();
    command_->option_defaults()->group("Search");
    add("--budget", "TIME", "How long to search, such as 90s, 10m or 1h. Default: 10m",
        [this](auto& flag, auto& text) { result_.budget_seconds = parse_seconds(flag, text); });
    add_size_flags();
    add_integer("--steps", request_.steps, "Weighs the UNet against the VAE. Default: the model's");
    add_compiler_flags(kNarrowerTarget);
    add_self_test_flag();

    command_ = app_.add_subcommand("completion", "Print the script with which a shell completes these commands");
    command_->footer("Examples:\n  source <(sfumato completion bash)\n  sfumato completion fish | source");
    command_->add_option("shell", shell_, "The shell to write for")->type_name("bash|zsh|fish")->required();
    commands_[command_] = Command::Help;
  }

  Arguments parse(int argc, const char* const* argv) && {
    request_.prompt = kSamplePrompt;
    try {
      app_.parse(words_from_last(argc, argv));
    } catch (const CLI::CallForVersion& version) {
      return {.help = fmt::format("{}\n", version.what())};
    } catch (const CLI::CallForHelp&) {
      return {.help = app_.help()};
    } catch (const CLI::ParseError& error) {
      fail_with_usage(error);
    }
    if (app_.get_subcommands().empty()) {
      fail(Fault::Input, "give a command: generate, inspect, devices, bench{}. See `{} --help`.",
           is_runner_ ? " or verify" : ", verify, tune or build", app_.get_name());
    }
    result_.command = commands_.at(app_.get_subcommands().front());
    if (result_.command == Command::Help) return {.help = completion_script(shell_, describe_commands())};
    fill_defaults();
    return std::move(result_);
  }

 private:
  /// Takes the flag's long name, for messages, and its value.
  using Reader = std::function<void(const std::string& flag, const std::string& text)>;

  [[noreturn]] void fail_with_usage(const CLI::ParseError& error) const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    if (chosen.empty()) fail(Fault::Input, "{}. See `{} --help`.", error.what(), app_.get_name());
    const std::vector<std::string> extras = chosen.front()->remaining();
    const bool stray_word = !extras.empty() && !extras.front().starts_with('-');
    // CLI11 would list them backwards.
    const std::string cause = extras.empty() ? error.what() : fmt::format("'{}' was not expected", extras.front());
    fail(Fault::Input, "{}. {} `{} {} --help`.", cause,
         stray_word ? "Put quotes around a value that has spaces, or see" : "See", app_.get_name(),
         chosen.front()->get_name());
  }

  void fill_defaults() {
    // The usual device has no say in what a package is built for.
    const bool builds_for_target = result_.command == Command::Build && !options_.device.target.empty();
    if (!device_ && !builds_for_target) device_ = os::environment_variable("SFUMATO_DEVICE");
    options_.device.device = lower_case(device_.value_or("auto"));
    if (!request_.schedule) request_.schedule = samplers_schedule_;
    result_.picked_seed = !seed_ && result_.command == Command::Generate;
    request_.seed = result_.picked_seed ? api::pick_seed() : seed_.value_or(0);
    // This is how to learn more about a GPU that fails its self-test.
    if (result_.command == Command::Verify) options_.device.self_test = false;
    if (result_.command == Command::Bench) {
      request_.steps = request_.steps.value_or(kBenchSteps);
      request_.count = std::max<int64_t>(request_.batch_size, 1);
    }
    if (result_.command == Command::Build && result_.output.empty()) {
      fail(Fault::Input, "--output is empty. Name a folder for the package.");
    }
    if (result_.command == Command::Build && site_models_->count() > 1) {
      const Words& models = site_models_->results();
      options_.model = models.front();
      result_.more_models.assign(models.begin() + 1, models.end());
      if (std::ranges::count(models, "") > 0)
        fail(Fault::Input, "a --model is empty. Give a file, a folder or a name.");
    }
    if (is_runner_ && result_.command != Command::Inspect) default_to_own_package();
    if (options_.model.empty()) options_.model = options_.package;
    if (result_.command == Command::Devices || !options_.model.empty()) return;
    if (result_.command == Command::Inspect) fail(Fault::Input, "the path is empty. Give a file or a folder.");
    fail(Fault::Input,
         "--model is needed: a safetensors file, a diffusers folder or a name on the Hugging Face hub. Try "
         "`-m stable-diffusion-v1-5/stable-diffusion-v1-5`, which downloads about 2 GB once, or the built-in toy: "
         "`-m demo -p \"a happy yellow star\"`.");
  }

  void default_to_own_package() {
    if (result_.command == Command::Devices || api::is_package(options_.model)) return;
    const std::string here = os::program_directory().value_or("").string();
    if (options_.package.empty() && api::is_package(here)) options_.package = here;
    if (options_.package.empty()) {
      fail(Fault::Input, "this {} is not in a package, and has no compiler. Name a package with -m or --package.",
           app_.get_name());
    }
  }

  /// The program itself, then its commands.
  std::vector<CommandSyntax> describe_commands() const {
    std::vector<CommandSyntax> commands{describe(app_)};
    for (const CLI::App* command : app_.get_subcommands({})) commands.push_back(describe(*command));
    return commands;
  }

  CommandSyntax describe(const CLI::App& command) const {
    CommandSyntax syntax{command.get_name(), command.get_description()};
    for (const CLI::Option* option : command.get_options()) {
      FlagSyntax flag{.help = option->get_description(), .takes_value = option->get_items_expected_max() > 0};
      if (!option->get_snames().empty()) flag.letter = option->get_snames().front();
      if (!option->get_lnames().empty()) flag.name = option->get_lnames().front();
      const std::string value = option->get_type_name();
      flag.takes_path = value == "PATH" || value == "MODEL" || value == "DIR";
      // A value's name in lower case spells out its choices.
      if (flag.takes_value && value == lower_case(value)) flag.choices = CLI::detail::split(value, '|');
      if (choices_.contains(option)) flag.choices = choices_.at(option);
      syntax.flags.push_back(std::move(flag));
    }
    return syntax;
  }

  void add_command(Command command, const char* name, const char* description, const char* examples) {
    command_ = app_.add_subcommand(name, description)->footer(examples);
    command_->add_flag("--json", result_.json, "Print the result as one JSON object");
    command_->option_defaults()->take_last();
    commands_[command_] = command;
  }

  CLI::Option* add(const std::string& names, const char* value, const std::string& help, Reader read) {
    const std::string flag = names.substr(names.find("--"));
    const auto callback = [flag, read = std::move(read)](const std::string& text) { read(flag, text); };
    return command_->add_option_function<std::string>(names, callback, help)->type_name(value);
  }

  /// For a flag with too many choices to name its value after them.
  void add_choice(const std::string& names, const Words& choices, std::string_view more_help, Reader read) {
    const std::string help = fmt::format("One of {}{}", CLI::detail::join(choices, ", "), more_help);
    choices_[add(names, "NAME", help, std::move(read))] = choices;
  }

  template <typename Target>
  CLI::Option* add_text(const std::string& names, const char* value, Target& target, const char* help) {
    return add(names, value, help, [&target](auto&, auto& text) { target = text; });
  }

  template <typename Target>
  void add_integer(const std::string& names, Target& target, const char* help) {
    add(names, "N", help, [&target](auto& flag, auto& text) { target = parse_integer(flag, text); });
  }

  void add_model_flags() {
    command_->option_defaults()->group("Model");
    const char* help = is_runner_ ? "A package, a safetensors file or a diffusers folder"
                                  : "A safetensors file, a diffusers folder, owner/repo on the hub, or demo";
    choices_[add_text("-m,--model", "MODEL", options_.model, help)] = {"demo"};
    add_text("--vae", "MODEL", options_.overrides.vae, "A VAE to use in place of the model's");
    add("--prediction", "eps|v", "What the model predicts. Default: detected", [this](auto& flag, auto& text) {
      const bool velocity = parse_choice(flag, text, {"eps", "v"}) == 1;
      options_.overrides.prediction = velocity ? api::Prediction::Velocity : api::Prediction::Epsilon;
    });
    add("--preset", "turbo|none", "Settings for a distilled model. Default: detected", [this](auto& flag, auto& text) {
      options_.overrides.preset =
          parse_choice(flag, text, {"turbo", "none"}) == 0 ? api::Preset::Turbo : api::Preset::None;
    });
  }

  /// Those that decide the shapes of tensors.
  void add_size_flags() {
    add_integer("-W,--width", request_.width, "In pixels. Default: the model's native size");
    add_integer("-H,--height", request_.height, "In pixels. Default: the model's native size");
    add("--cfg-scale", "X", "Guidance; 1 or less takes one pass instead of two. Default: 7",
        [this](auto& flag, auto& text) { request_.guidance = parse_number(flag, text); });
    add_integer("--batch-size", request_.batch_size, "Images sampled at once. Default: 1");
  }

  /// Returns the prompt's.
  CLI::Option* add_picture_flags() {
    command_->option_defaults()->group("Picture");
    CLI::Option* prompt = add_text("-p,--prompt", "TEXT", request_.prompt, "What to draw");
    add_text("-n,--negative-prompt", "TEXT", request_.negative_prompt, "What to steer away from");
    add_size_flags();
    add_integer("--clip-skip", request_.clip_skip, "Counted as in AUTOMATIC1111. Default: 1");
    add("--seed", "N", "Without one, or with -1, `generate` picks one and prints it",
        [this](auto& flag, auto& text) { seed_ = parse_seed(flag, text); });
    return prompt;
  }

  void add_sampling_flags(const char* default_steps) {
    add_integer("--steps", request_.steps, default_steps);
    add_choice("--sampler",
               {"euler", "euler-a", "dpm++2m", "ddim", "pndm", "heun", "lms", "dpm++2m-sde", "dpm++sde", "unipc", "lcm",
                "tcd"},
               ". Default: the folder's, else dpm++2m", [this](auto&, auto& text) {
                 const auto choice = api::parse_sampler(text);
                 request_.sampler = choice.sampler;
                 samplers_schedule_ = choice.schedule;
               });
    add_choice("--schedule", {"leading", "trailing", "linspace", "karras", "exponential", "lcm"}, "",
               [this](auto&, auto& text) { request_.schedule = api::parse_schedule(text); });
    add("--rng", "cpu|cuda", "cpu gives diffusers' noise and cuda AUTOMATIC1111's. Default: cpu",
        [this](auto&, auto& text) { request_.rng = api::parse_rng(text); });
  }

  void add_compiler_flags(const char* target_help) {
    command_->option_defaults()->group("Device");
    add_choice("--device", {"auto", "cpu", "cuda", "vulkan", "metal", "webgpu"},
               ", with an optional :index. Default: $SFUMATO_DEVICE, else auto",
               [this](auto&, auto& text) { device_ = text; });
    choices_[add("--target", "NAME", target_help,
                 [this](auto&, auto& text) { options_.device.target = lower_case(text); })] = api::target_names();
    add_integer("--threads", options_.device.threads, "Default: one for each usable core");
    add("--precision", "f32|f16|bf16", "The arithmetic; bf16 is for CPUs. Default: f16 where a GPU has it",
        [this](auto& flag, auto& text) {
          constexpr std::array kPrecisions{Precision::Single, Precision::Half, Precision::BrainFloat};
          options_.precision = kPrecisions[parse_choice(flag, text, {"f32", "f16", "bf16"})];
        });
    add("--weights", "f32|f16|bf16", "How weights are held. Default: as stored; f16 on a GPU",
        [this](auto& flag, auto& text) {
          constexpr std::array kTypes = {DType::F32, DType::F16, DType::BF16};
          options_.weights = kTypes[parse_choice(flag, text, {"f32", "f16", "bf16"})];
        });
    add_text("--dump", "DIR", options_.dump, "Write the IR after each pass, and each kernel's source");
  }

  void add_device_flags() {
    add_compiler_flags(kNarrowerTarget);
    add_tuning_flag();
    add("--max-memory", "SIZE", "Plan within this much, such as 2.5G",
        [this](auto& flag, auto& text) { options_.max_memory = parse_bytes(flag, text); });
    add_text("--package", "DIR", options_.package, "Take the kernels from a package of the model's architecture");
  }

  void add_tuning_flag() {
    command_->add_flag_callback("--no-tuning", [this] { options_.use_tuning = false; }, "Ignore what `tune` has found");
  }

  void add_self_test_flag() {
    command_->add_flag_callback(
        "--no-self-test", [this] { options_.device.self_test = false; }, "Use a GPU without testing it first");
  }

  const bool is_runner_;
  CLI::Option* site_models_ = nullptr;
  Arguments result_;
  api::Options& options_ = result_.options;
  api::Request& request_ = result_.request;
  std::optional<uint64_t> seed_;
  std::optional<std::string> device_;
  std::string shell_;
  decltype(api::Request::schedule) samplers_schedule_;

  CLI::App app_{"Sfumato compiles Stable Diffusion models for this machine, and runs them.", "sfumato"};
  /// The one that flags are being added to.
  CLI::App* command_ = nullptr;
  std::map<const CLI::App*, Command> commands_;
  std::map<const CLI::Option*, Words> choices_;
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv, Program program) {
  return Parser(program).parse(argc, argv);
}

}  // namespace sfumato::cli
