#include "cli/serve_command.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "formats/json.h"
#include "os/environment.h"
#include "server/server.h"

namespace sfumato::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  sfumato serve -m demo
  sfumato serve --models-dir models --lora-dir loras
  sfumato serve -m model.safetensors --host 0.0.0.0 --api-key-file key.txt

The page is at /, AUTOMATIC1111's routes are under /sdapi/v1 and OpenAI's under /v1. /openapi.json describes them.
SIGTERM stops it once the queue is empty, and Ctrl-C at once.)";

Flag::Reader folder_into(std::string& folder) {
  return [&folder](auto& flag, auto& text) { folder = parse_folder(flag, text); };
}

Flag::Reader each_into(std::vector<std::string>& list) {
  return [&list](auto&, auto& text) { list.push_back(text); };
}

/// An empty one is usually a shell variable that was not set, and must not open the server to all.
std::string parse_key(std::string_view source, std::string_view text) {
  const std::string_view key = trim_blanks(text);
  if (key.empty() || std::ranges::any_of(key, [](unsigned char byte) { return byte < ' '; })) {
    fail(Fault::Input,
         "the key in {} is empty, or is not one line of text. Give one such as `openssl rand -hex 16` makes.", source);
  }
  return std::string(key);
}

class ServeCommand final : public ExtraCommand {
 public:
  Heading heading() const override {
    return {"serve", "Draw for web pages and programs, over AUTOMATIC1111's and OpenAI's APIs", kExamples};
  }

  void add_flags(CommandLine& line, Draft& draft) override {
    add_model_flags(line, draft, "The default model: a file, a diffusers folder, owner/repo on the hub, or demo");
    add_folder_flags(line);
    add_network_flags(line, draft);
    add_limit_flags(line);
    add_device_flags(line, draft);
    add_self_test_flag(line, draft);
  }

  void read_flags(const CommandLine& line, Draft& /*draft*/) override {
    line.read_flags();
    if (line.has("--api-key") + line.has("--api-key-file") + line.has("--no-api-key") > 1) {
      fail(Fault::Input, "give only one of --api-key, --api-key-file and --no-api-key.");
    }
    server::Access& access = config_.access;
    const auto variable = os::environment_variable("SFUMATO_API_KEY");
    if (variable && access.api_key.empty() && !access.waives_key)
      access.api_key = parse_key("SFUMATO_API_KEY", *variable);
  }

  bool needs_model() const override { return config_.folders.models.empty(); }

  void run(const Arguments& arguments, Outlet& outlet, const api::Facilities& facilities) override {
    config_.options = arguments.options;
    const auto log = [&](const std::string& line) { outlet.console().say(line); };
    const auto ready = [&](const std::string& url, const std::string& model, const std::string& device) {
      log(fmt::format("Serving {} on {}, at {}", model, device, url));
      if (!arguments.json) return;
      using formats::json_string;
      outlet.print(fmt::format("{{\"url\": {}, \"model\": {}, \"device\": {}}}\n", json_string(url), json_string(model),
                               json_string(device)));
    };
    server::serve(config_, {outlet.listener(), ready, log}, facilities);
  }

 private:
  void add_folder_flags(CommandLine& line) {
    server::Folders& folders = config_.folders;
    line.add_heading("What requests may name");
    line.add({"--models-dir,--model-dir,--ckpt-dir", "DIR",
              "Checkpoint files and diffusers folders. With it, -m is not needed", folder_into(folders.models)});
    line.add(
        {"--lora-dir,--lora-model-dir", "DIR", "Where a prompt's <lora:name:0.8> are", folder_into(folders.loras)});
    line.add({"--embeddings-dir,--embd-dir", "DIR", "Textual inversions", folder_into(folders.embeddings)});
    line.add({"--vae-dir", "DIR", "VAEs", folder_into(folders.vaes)});
    line.add({"--upscalers-dir,--esrgan-models-path", "DIR", "ESRGAN files", folder_into(folders.upscalers)});
  }

  void add_network_flags(CommandLine& line, Draft& draft) {
    server::Access& access = config_.access;
    line.add_heading("Network");
    line.add({"--host", "ADDRESS", "Any but loopback needs a key. Default: 127.0.0.1", into(config_.host)});
    line.add({"--port", "N", "0 takes any that is free. Default: 7860", into(config_.port)});
    line.add({"--api-key", "TEXT", "What clients must send. Default: $SFUMATO_API_KEY",
              [&](auto& flag, auto& text) { access.api_key = parse_key(flag, text); }});
    line.add(
        {"--api-key-file", "PATH", "A file that holds it, out of the list of processes", [&](auto& flag, auto& text) {
           access.api_key = parse_key(text, api::read_text(parse_path(flag, text), draft.listener()));
         }});
    line.add({"--no-api-key", "", "Let anyone who can reach the address draw", into(access.waives_key)});
    line.add({.names = "--allow-host",
              .value = "NAME",
              .help = "A name by which clients reach it, besides localhost. Repeats",
              .read = each_into(access.hosts),
              .repeats = true});
    line.add({.names = "--allow-origin,--cors-allow-origins",
              .value = "URL",
              .help = "Another site whose pages may call it. Repeats",
              .read = each_into(access.origins),
              .repeats = true});
  }

  void add_limit_flags(CommandLine& line) {
    server::Limits& limits = config_.limits;
    line.add_heading("Limits");
    line.add({"--max-body", "SIZE", "Of a request. Default: 32M",
              [&](auto& flag, auto& text) { limits.body_bytes = parse_bytes(flag, text); }});
    line.add(
        {"--max-pixels", "N", "Of a picture that is drawn. Default: 4194304, as in 2048x2048", into(limits.pixels)});
    line.add({"--max-steps", "N", "Default: 150", into(limits.steps)});
    line.add({"--max-batch", "N", "All the pictures of a request. Default: 16", into(limits.batch)});
    line.add({"--max-queue", "N", "Requests that may wait while one is drawn. Default: 16", into(limits.queue)});
    line.add({"--max-loaded-models", "N", "Models that stay in memory. Default: 1", into(config_.loaded_models)});
  }

  server::Config config_;
};

}  // namespace

std::shared_ptr<ExtraCommand> serve_command() { return std::make_shared<ServeCommand>(); }

}  // namespace sfumato::cli
