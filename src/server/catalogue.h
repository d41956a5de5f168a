#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/facilities.h"
#include "server/config.h"

namespace sfumato::server {

/// A file or a diffusers folder that requests may name.
struct Entry {
  /// Its path from the configured folder on: "realistic/vision.safetensors".
  std::string title;
  /// As AUTOMATIC1111 shortens that: "realistic_vision".
  std::string name;
  std::string path;
};

/// A model with its VAE, ready to be opened.
struct Model {
  Entry entry;
  api::Options options;
  /// Differs for another VAE, and once a file has been replaced.
  std::string identity;
  std::shared_ptr<const checkpoint::ModelSpec> spec;
};

/// What the configured folders hold right now. A client's names are only compared with what is listed, and never become
/// part of a path, so they lead nowhere else. Any thread may use it.
class Catalogue {
 public:
  /// Downloads the model of the options, if it is on the hub.
  Catalogue(api::Options options, const Folders& folders, const api::Listener& listener,
            const api::Facilities& facilities);

  /// That of the options comes first.
  std::vector<Entry> models() const;
  std::vector<Entry> vaes() const;
  std::vector<Entry> upscalers() const;
  // As prompts call them.
  std::vector<std::string> loras() const;
  std::vector<std::string> embeddings() const;

  // These take a title or a name, in any letter case, and refuse any that is not listed.
  Entry find_model(std::string_view name) const;
  Entry find_vae(std::string_view name) const;
  Entry find_upscaler(std::string_view name) const;

  /// Reads its header, and fails if it cannot be drawn with. With no VAE it has its own.
  Model open(std::string_view name, std::string_view vae = "") const;
  /// The model of the options, or else the first in the folder that opens.
  Model open_default(const api::Listener& listener) const;

  /// Fails unless a prompt's tag can be found.
  void check_lora(const std::string& name) const;
  /// With the folders in which its prompts may name files.
  api::Request with_folders(api::Request request) const;
  /// Clients are not told where files are.
  std::string without_paths(std::string message) const;

 private:
  const api::Options asked_;
  const Folders folders_;
  /// With paths for what was named on the hub.
  api::Options found_;
  std::optional<Entry> given_;

  mutable std::mutex mutex_;
  /// The latest opening of each, by its path.
  mutable std::map<std::string, Model> opened_;
};

}  // namespace sfumato::server
