#include "cli/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "api/model_files.h"
#include "base/error.h"
#include "cli/examples.h"
#include "cli/extra_command.h"
#include "cli/flags.h"
#include "os/environment.h"

namespace sfumato::cli {
namespace {

constexpr const char* kSamplePrompt = "a lighthouse at dusk";
constexpr int64_t kBenchSteps = 3;

class Parser {
 public:
  Parser(Program program, const ExtraCommands& extras)
      : is_runner_(program == Program::Runner),
        line_(name(),
              is_runner_ ? "Draws with a package that `sfumato build` made."
                         : "Sfumato compiles Stable Diffusion models for this machine, and runs them.",
              is_runner_ ? kRunnerOverview : kOverview, fmt::format("sfumato {}", api::version())) {
    add_generate();
    add_command(Command::Inspect, "inspect",
                "Say what a model, adapter, package or generated image is, and how that is known",
                "Examples:\n  sfumato inspect model.safetensors\n  sfumato inspect fox.png --json");
    line_.add({.names = "file",
               .value = "PATH",
               .help = "A file of weights, a diffusers folder, a package, a name on the hub or a picture",
               .read = into(options_.model),
               .required = true});
    add_command(Command::Devices, "devices", "List the devices that can run a model",
                "Example:\n  sfumato devices --json");
    add_bench();
    add_verify();
    if (is_runner_) return;
    add_build();
    add_tune();
    for (const auto& extra : extras) add_extra(extra);
    line_.add_command("completion", "Print the script with which a shell completes these commands",
                      "Examples:\n  source <(sfumato completion bash)\n  sfumato completion fish | source");
    line_.add({.names = "shell", .value = "bash|zsh|fish", .help = "The shell to write for", .required = true});
  }

  Arguments parse(int argc, const char* const* argv) && {
    if (auto help = line_.parse(argc, argv)) return {.help = std::move(*help)};
    if (line_.command().empty()) {
      fail(Fault::Input, "give a command: {} or {}. See `{} --help`.",
           fmt::join(words_.begin(), words_.end() - 1, ", "), words_.back(), name());
    }
    if (line_.command() == "completion")
      return {.help = completion_script(line_.values("shell").front(), line_.syntax())};

    draft_.command = commands_.at(line_.command());
    draft_.request.prompt = kSamplePrompt;
    start_from_original(line_, draft_);
    if (draft_.command == Command::Extra) {
      draft_.extra = extras_.at(line_.command());
      draft_.extra->read_flags(line_, draft_);
      draft_.extra->finish_flags(line_, draft_);
    } else {
      line_.read_flags();
      finish_request_flags(line_, draft_);
    }
    fill_defaults();
    find_model();
    return std::move(static_cast<Arguments&>(draft_));
  }

 private:
  std::string name() const { return is_runner_ ? package::kRunnerName : "sfumato"; }

  void add_command(Command command, const char* word, const char* description, const char* examples) {
    line_.add_command(word, description, examples);
    line_.add({"--json", "", "Print the result as one JSON object", into(draft_.json)});
    commands_[word] = command;
    words_.emplace_back(word);
  }

  void add_extra(const std::shared_ptr<ExtraCommand>& extra) {
    const auto [word, description, examples] = extra->heading();
    add_command(Command::Extra, word, description, examples);
    extra->add_flags(line_, draft_);
    extras_[word] = extra;
  }

  std::string model_help() const {
    return is_runner_ ? "A package, a checkpoint file or a diffusers folder"
                      : "A checkpoint file, a diffusers folder, owner/repo on the hub, or demo";
  }

  /// All that says what to draw. Without a default for the steps, there is no say in the sampling.
  void add_request_flags(const char* default_steps) {
    add_model_flags(line_, draft_, model_help());
    add_prompt_flags(line_, draft_);
    if (default_steps != nullptr) add_sampling_flags(line_, draft_, default_steps);
    add_adapter_flags(line_, draft_);
    add_picture_flags(line_, draft_);
  }

  void add_generate() {
    add_command(Command::Generate, "generate", "Draw images from a prompt, and perhaps from other images",
                is_runner_ ? kRunnerOverview : kGenerateExamples);
    add_request_flags("Default: 20");
    add_repeat_flags(line_, draft_);
    add_output_flags(line_, draft_);
    add_device_flags(line_, draft_);
    add_self_test_flag(line_, draft_);
  }

  void add_bench() {
    add_command(Command::Bench, "bench", "Time compiling, loading, the encoders, a step and the decoder",
                kBenchExamples);
    add_request_flags("Default: 3");
    add_device_flags(line_, draft_);
    add_self_test_flag(line_, draft_);
    line_.add({"--profile", "", "List each kernel's time and share of the device's peak", into(draft_.profile)});
  }

  void add_verify() {
    add_command(Command::Verify, "verify", "Check a model's kernels one by one against the reference",
                "Example:\n  sfumato verify -m model.safetensors -W 256 -H 256");
    add_request_flags(nullptr);
    add_device_flags(line_, draft_);
  }

  void add_build() {
    add_command(Command::Build, "build", "Compile a model ahead of time into a package", kBuildExamples);
    add_model_flags(line_, draft_, model_help() + ". With --target webgpu it repeats");
    line_.add_heading("Package");
    line_.add({.names = "-o,--output",
               .value = "DIR",
               .help = "A new folder, or a package to replace",
               .read = into(draft_.output),
               .required = true});
    add_compiler_flags(line_, draft_, "The device to build for, which need not be here. Default: that of --device");
    add_tuning_flag(line_, draft_);
  }

  void add_tune() {
    add_command(Command::Tune, "tune", "Search for faster kernels for this device", kTuneExamples);
    add_model_flags(line_, draft_, model_help());
    line_.add_heading("Search");
    line_.add({"--budget", "TIME", "How long to search, such as 90s, 10m or 1h. Default: 10m",
               [this](auto& flag, auto& text) { draft_.budget_seconds = parse_seconds(flag, text); }});
    add_size_flags(line_, draft_);
    line_.add({"--steps", "N", "Weighs the UNet against the VAE. Default: the model's", into(draft_.request.steps)});
    add_compiler_flags(line_, draft_);
    add_self_test_flag(line_, draft_);
  }

  void fill_defaults() {
    // The usual device has no say in what a package is built for.
    const bool builds_for_target = draft_.command == Command::Build && !options_.device.target.empty();
    if (draft_.device || !builds_for_target) api::name_device(draft_.device, options_);
    // This is how to learn more about a GPU that fails its self-test.
    if (draft_.command == Command::Verify) options_.device.self_test = false;
    if (draft_.command == Command::Bench) {
      draft_.request.steps = draft_.request.steps.value_or(kBenchSteps);
      draft_.request.count = std::max<int64_t>(draft_.request.batch_size, 1);
    }
    if (draft_.command == Command::Build && draft_.output.empty()) {
      fail(Fault::Input, "--output is empty. Name a folder for the package.");
    }
  }

  void find_model() {
    if (const Words models = line_.values("--model"); draft_.command == Command::Build && models.size() > 1) {
      if (std::ranges::count(models, "") > 0)
        fail(Fault::Input, "a --model is empty. Give a file, a folder or a name.");
      options_.model = models.front();
      draft_.more_models.assign(models.begin() + 1, models.end());
    }
    if (is_runner_ && draft_.command != Command::Inspect) default_to_own_package();
    if (options_.model.empty()) options_.model = options_.package;
    if (draft_.command == Command::Devices || !options_.model.empty()) return;
    if (draft_.original || !options_.overrides.unet.empty()) return;
    if (draft_.extra && !draft_.extra->needs_model()) return;
    if (draft_.command == Command::Inspect) fail(Fault::Input, "the path is empty. Give a file or a folder.");
    fail(Fault::Input,
         "--model is needed: a checkpoint file, a diffusers folder or a name on the Hugging Face hub. Try "
         "`-m stable-diffusion-v1-5/stable-diffusion-v1-5`, which downloads about 2 GB once, or the built-in toy: "
         "`-m demo -p \"a happy yellow star\"`.");
  }

  void default_to_own_package() {
    if (draft_.command == Command::Devices || api::is_package(options_.model)) return;
    const std::string here = os::program_directory().value_or("").string();
    if (options_.package.empty() && api::is_package(here)) options_.package = here;
    if (options_.package.empty()) {
      fail(Fault::Input, "this {} is not in a package, and has no compiler. Name a package with -m or --package.",
           name());
    }
  }

  const bool is_runner_;
  CommandLine line_;
  Draft draft_;
  api::Options& options_ = draft_.options;
  /// In the order of the help.
  Words words_;
  std::map<std::string, Command> commands_;
  std::map<std::string, std::shared_ptr<ExtraCommand>> extras_;
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv, Program program, const ExtraCommands& extras) {
  return Parser(program, extras).parse(argc, argv);
}

}  // namespace sfumato::cli
