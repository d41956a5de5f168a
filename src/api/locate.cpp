#include "api/locate.h"

#include "api/named_paths.h"
#include "base/error.h"
#include "os/environment.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

hub::Listener relay_to(const Listener& listener) {
  const auto teller = [&](Message::Kind kind) {
    return [&listener, kind](const std::string& text) {
      if (listener.message) listener.message({kind, text});
    };
  };
  hub::Listener relay{.note = teller(Message::Kind::Note),
                      .warning = teller(Message::Kind::Warning),
                      .check_cancelled = [&] { listener.check_cancelled(); }};
  if (listener.download) relay.progress = listener.download;
  return relay;
}

/// The build tree and an installed tree both hold it at the same place, relative to the program or library.
std::string locate_demo(const Listener& listener) {
  const std::optional<fs::path> prefix = os::installation_prefix();
  if (!prefix) {
    fail(Fault::Environment,
         "cannot find the demo model, because the system does not say where this program is. Give the path of the "
         "installed share/sfumato/demo instead.");
  }
  const fs::path folder = *prefix / "share" / "sfumato" / kDemoModel;
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) {
    fail(Fault::Environment,
         "the demo model is not at {}. Install Sfumato with `cmake --install` or its package, rather than copying the "
         "program alone. For a model of your own with that name, write ./demo.",
         folder.string());
  }
  if (listener.message && fs::exists(kDemoModel, ignored) && !fs::equivalent(kDemoModel, folder, ignored)) {
    listener.message({Message::Kind::Note, "Using the built-in demo model. For the one in this folder, write ./demo."});
  }
  return folder.string();
}

void locate_each(const std::vector<NamedPath>& paths, const Listener& listener) {
  for (const auto& [flag, path, parts] : paths) {
    // Only the model's own safety checker is ever used.
    *path = locate(*path, parts, listener, /*with_safety_checker=*/false);
    if (std::error_code error; fs::status(*path, error).type() == fs::file_type::not_found) {
      fail(Fault::Input, "{}: {} does not exist. Give a file or a folder, or its name on the hub.", flag, *path);
    }
  }
}

}  // namespace

std::string locate(const std::string& name, hub::Parts parts, const Listener& listener, bool with_safety_checker) {
  if (name == kDemoModel) return locate_demo(listener);
  std::error_code ignored;
  if (fs::symlink_status(name, ignored).type() != fs::file_type::not_found) return name;
  if (name.starts_with("https://") || name.starts_with("http://")) {
    fail(Fault::Input, "{} is a URL. Name a model on the hub as owner/repo or owner/repo/file.safetensors.", name);
  }
  const std::optional<hub::Name> on_hub = hub::parse_name(name);
  if (!on_hub) return name;

  // A slip in a local path should neither be told to the hub nor fetch a stranger's model.
  if (const std::string owner = name.substr(0, name.find('/')); fs::is_directory(owner, ignored)) {
    fail(Fault::Input,
         "{} does not exist. Check the path. If you mean a model on the hub, run this where there is no folder {}.",
         name, owner);
  }
  hub::Settings settings = hub::settings_from_environment();
  settings.wants_safety_checker = with_safety_checker;
  return hub::fetch(*on_hub, parts, settings, relay_to(listener)).string();
}

Options locate(Options options, const Listener& listener) {
  // The parts come first, so that a mistake in a name does not wait for the larger download.
  locate_each(parts_of(options.overrides), listener);
  const std::string& vae = options.overrides.vae;
  options.model = locate(options.model, vae.empty() ? hub::Parts::All : hub::Parts::AllButVae, listener,
                         options.overrides.safety_checker);
  return options;
}

Request locate_networks(Request request, const Listener& listener) {
  // On the hub, a LoRA's folder is named after a commit.
  for (pipeline::Lora& lora : request.loras) {
    if (std::error_code ignored; lora.name.empty() && !fs::exists(lora.path, ignored)) lora.name = lora.path;
  }
  locate_each(networks_of(request), listener);
  return request;
}

}  // namespace sfumato::api
