#include "cli/compare_command.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "cli/compare_reports.h"
#include "compare/prompt_list.h"
#include "os/terminal.h"

namespace sfumato::cli {
namespace {

using Given = CommandLine::Given;
using Flags = std::vector<Given>;

constexpr ExtraCommand::Heading kHeading{
    "compare", "Measure speed, memory and the difference in pictures between two settings", R"(Examples:
  sfumato compare -m demo -p "a happy yellow star" -B --weights q4
  sfumato compare -m model.safetensors --prompt-list prompts.txt --count 4 -o sheet.png -B -m model-q8.gguf
  sfumato compare -m model.safetensors -p "a fox" -p "an owl" -A --device cpu -B --device cuda
  sfumato compare -m model.safetensors --clip openai/clip-vit-base-patch16 -A --no-tuning

Flags after -A are for the first setting, those after -B for the second, and those before either for both. Prompts,
seeds and output are always for both, and -p and --prompt-file repeat.)"};

constexpr std::array<std::string_view, 2> kMarkers{"--first", "--second"};
constexpr std::array<std::string_view, 3> kPromptFlags{"--prompt", "--prompt-file", "--prompt-list"};
constexpr std::array<std::string_view, 5> kOtherCommonFlags{"--seed", "--count", "--output", "--clip", "--json"};

bool is_among(const auto& names, std::string_view flag) { return std::ranges::count(names, flag) > 0; }
bool has(const Flags& flags, std::string_view flag) { return std::ranges::count(flags, flag, &Given::flag) > 0; }

void append(Words& words, const Given& given) {
  words.push_back(given.flag);
  if (given.value) words.push_back(*given.value);
}

void add_setting_flags(CommandLine& line, Draft& draft) {
  add_model_flags(line, draft, "A checkpoint file, a diffusers folder, a package, owner/repo on the hub, or demo");
  add_prompt_flags(line, draft);
  add_sampling_flags(line, draft, "Default: 20");
  line.add({"--count", "N", "Seeds for each prompt, from --seed on, which is 0 by default. Default: 1",
            into(draft.request.count)});
  add_adapter_flags(line, draft);
  add_picture_flags(line, draft);
  add_device_flags(line, draft);
  add_self_test_flag(line, draft);
}

/// One setting alone. The comparison reads each with this, and so does the process that then draws with it.
class TrialCommand final : public ExtraCommand {
 public:
  Heading heading() const override { return kHeading; }
  void add_flags(CommandLine& line, Draft& draft) override { add_setting_flags(line, draft); }

  void finish_flags(const CommandLine& line, Draft& draft) override {
    finish_request_flags(line, draft);
    // The comparison has told of them.
    if (compare::trial_folder()) draft.messages.clear();
  }

  void run(const Arguments& arguments, Outlet& outlet, const api::Facilities& facilities) override {
    api::Listener listener = outlet.listener();
    // A line for each phase of each trial would drown the rest.
    if (!os::terminal_width(os::Stream::Error)) listener.progress = nullptr;
    compare::serve_trial(*compare::trial_folder(), arguments.options, arguments.request, arguments.filing.pictures,
                         listener, facilities);
  }
};

class CompareCommand final : public ExtraCommand {
 public:
  Heading heading() const override { return kHeading; }
  bool needs_model() const override { return false; }

  void add_flags(CommandLine& line, Draft& draft) override {
    line.add_heading("Comparison");
    line.add({"-A,--first", "", "The flags that follow are for the first setting"});
    line.add({"-B,--second", "", "The flags that follow are for the second setting"});
    line.add({"--prompt-list", "PATH", "A text file with a prompt on each line. Repeats"});
    line.add({"--clip", "MODEL", "A whole CLIP model, which scores how well each picture matches its prompt"});
    line.add({"-o,--output", "PATH", "The sheet: a .png, .jpg or .webp file, or a folder. Default: this folder"});
    add_setting_flags(line, draft);
  }

  /// Calls no reader, since each setting has a draft of its own.
  void read_flags(const CommandLine& line, Draft& draft) override {
    if (!line.has(kMarkers[0]) && !line.has(kMarkers[1])) {
      fail(Fault::Input,
           "there is only one setting. Put -B before the flags that make the second, as in `-B --weights q8`.");
    }
    sort_flags(line, draft);
    draft.json = line.has("--json");
    if (line.has("--output")) comparison_.sheet = line.values("--output").back();
    if (line.has("--clip")) comparison_.clip = parse_path("--clip", line.values("--clip").back());
    if (comparison_.prompts.empty()) comparison_.prompts = {draft.request.prompt};
    if (line.has("--count")) both_.push_back({"--count", line.values("--count").back()});
    if (line.has("--seed")) {
      const uint64_t seed = parse_seed("--seed", line.values("--seed").back()).value_or(api::pick_seed());
      both_.push_back({"--seed", std::to_string(seed)});
    }
    for (size_t side = 0; side < 2; ++side) compare::on_behalf_of(side, [&] { read_setting(side, draft); });
  }

  void finish_flags(const CommandLine& /*line*/, Draft& /*draft*/) override {}

  void run(const Arguments& arguments, Outlet& outlet, const api::Facilities& facilities) override {
    comparison_.announce = [&](const std::string& doing) { outlet.console().say(doing); };
    const compare::Compared compared = compare::compare(comparison_, outlet.listener(), facilities);
    outlet.print(arguments.json ? as_json(compared, outlet.warnings()) : printable(as_text(compared)));
    outlet.console().say(compared.sheet.empty() ? "There is no sheet, since the safety checker flagged every pair."
                                                : "Saved " + compared.sheet.string());
  }

 private:
  void sort_flags(const CommandLine& line, Draft& draft) {
    Flags* section = &both_;
    for (Given& given : line.given()) {
      if (is_among(kMarkers, given.flag)) {
        section = &own_[given.flag == kMarkers[1] ? 1 : 0];
        continue;
      }
      if (is_among(kPromptFlags, given.flag)) add_prompts(given, draft);
      // It may be a pipe, which can be read only once.
      if (given.flag == "--negative-prompt-file")
        given = {"--negative-prompt", api::read_text(source(given), draft.listener())};
      section->push_back(std::move(given));
    }
    const auto is_common = [](const Given& given) {
      return is_among(kPromptFlags, given.flag) || is_among(kOtherCommonFlags, given.flag);
    };
    for (const Given& given : own_[0]) {
      if (!is_common(given) || !has(own_[1], given.flag)) continue;
      fail(Fault::Input, "{} is given after both -A and -B, but is the same for both settings. Put it before them.",
           given.flag);
    }
    std::erase_if(both_, is_common);
    for (Flags& flags : own_) std::erase_if(flags, is_common);
  }

  const std::filesystem::path& source(const Given& given) {
    return sources_.emplace_back(parse_path(given.flag, *given.value));
  }

  void add_prompts(const Given& given, Draft& draft) {
    Words& prompts = comparison_.prompts;
    if (given.flag == "--prompt") return prompts.push_back(*given.value);
    if (given.flag == "--prompt-list") {
      for (std::string& prompt : compare::read_prompt_list(source(given), draft.listener()))
        prompts.push_back(std::move(prompt));
      return;
    }
    if (prompts.emplace_back(api::read_text(source(given), draft.listener())).find('\n') == std::string::npos) return;
    draft.listener().tell(
        api::Message::Kind::Note,
        fmt::format("All of {} is one prompt. For one from each line, use --prompt-list.", *given.value));
  }

  void read_setting(size_t side, Draft& draft) {
    Words words{"sfumato", kHeading.word};
    for (const Given& given : both_) append(words, given);
    for (const Given& given : own_[side]) append(words, given);
    std::vector<const char*> pointers;
    pointers.reserve(words.size());
    for (const std::string& word : words) pointers.push_back(word.c_str());
    Arguments read = parse_arguments(static_cast<int>(pointers.size()), pointers.data(), Program::Sfumato,
                                     {std::make_shared<TrialCommand>()});

    for (const api::Message& message : read.messages) {
      draft.listener().tell(message.kind, fmt::format("{}: {}", compare::kSideNames[side], message.text));
    }
    read.filing.sources = sources_;
    comparison_.settings[side] = {label_of(side, read.options.model), read.request, read.options, read.filing, words};
  }

  /// With what it keeps of the flags that the other changes.
  std::string label_of(size_t side, std::string model) const {
    Words words{std::move(model)};
    for (const Given& given : both_) {
      if (given.flag != "--model" && has(own_[1 - side], given.flag) && !has(own_[side], given.flag))
        append(words, given);
    }
    for (const Given& given : own_[side]) {
      if (given.flag != "--model") append(words, given);
    }
    std::string label;
    for (const std::string& word : words) label += (label.empty() ? "" : " ") + word;
    return label;
  }

  Flags both_;
  std::array<Flags, 2> own_;
  std::vector<std::filesystem::path> sources_;
  compare::Comparison comparison_;
};

}  // namespace

std::shared_ptr<ExtraCommand> compare_command() {
  if (compare::trial_folder()) return std::make_shared<TrialCommand>();
  return std::make_shared<CompareCommand>();
}

}  // namespace sfumato::cli
