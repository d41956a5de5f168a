#include "api/locate.h"

#include "base/error.h"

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

}  // namespace

std::string locate(const std::string& name, hub::Parts parts, const Listener& listener) {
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
  return hub::fetch(*on_hub, parts, hub::settings_from_environment(), relay_to(listener)).string();
}

Options locate(Options options, const Listener& listener) {
  std::string& vae = options.overrides.vae;
  // The VAE comes first, so that a mistake in its name does not wait for the larger download.
  if (!vae.empty()) {
    vae = locate(vae, hub::Parts::Vae, listener);
    if (std::error_code error; fs::status(vae, error).type() == fs::file_type::not_found) {
      fail(Fault::Input, "--vae: {} does not exist. Give a VAE's file or folder, or its name on the hub.", vae);
    }
  }
  options.model = locate(options.model, vae.empty() ? hub::Parts::All : hub::Parts::AllButVae, listener);
  return options;
}

}  // namespace sfumato::api
