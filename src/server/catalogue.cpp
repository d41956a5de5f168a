#include "server/catalogue.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <utility>

#include "adapters/folder.h"
#include "api/host_files.h"
#include "api/model_files.h"
#include "base/ascii.h"
#include "checkpoint/listing.h"
#include "formats/endings.h"
#include "pipeline/upscaler_names.h"
#include "server/http.h"
#include "server/wording.h"

namespace sfumato::server {
namespace {

namespace fs = std::filesystem;

const api::HostFiles kFiles;

/// Messages can then be searched for it.
std::string in_full(const std::string& path) {
  return path.empty() ? "" : (fs::absolute(path) / "").lexically_normal().parent_path().string();
}

Folders in_full(const Folders& folders) {
  const auto real = [](const std::string& folder) { return folder.empty() ? "" : fs::canonical(folder).string(); };
  return {real(folders.models), real(folders.loras), real(folders.embeddings), real(folders.vaes),
          real(folders.upscalers)};
}

Entry entry_of(const std::string& folder, const fs::path& relative, bool is_file) {
  std::string name = (is_file ? fs::path(relative).replace_extension() : relative).generic_string();
  std::ranges::replace(name, '/', '_');
  return {api::repair_utf8(relative.generic_string()), api::repair_utf8(name), (folder / relative).string()};
}

/// Files of weights, and the folders that hold a `marker`. Never a package, since a package is a program.
std::vector<Entry> entries_in(const std::string& folder, std::string_view marker) {
  if (folder.empty()) return {};
  std::vector<Entry> entries;
  for (const fs::path file : checkpoint::files_under(kFiles, folder)) {
    bool stands_alone = formats::names_tensor_file(file.string());
    for (fs::path above = file.parent_path(); stands_alone && !above.empty(); above = above.parent_path()) {
      stands_alone = kFiles.kind((folder / above / marker).string()) == api::HostFiles::Kind::Missing &&
                     !api::is_package((folder / above).string());
    }
    if (stands_alone) entries.push_back(entry_of(folder, file, true));
    if (file.filename() == marker && file.has_parent_path() &&
        !api::is_package((folder / file.parent_path()).string())) {
      entries.push_back(entry_of(folder, file.parent_path(), false));
    }
  }
  return entries;
}

std::string some_of(const std::vector<Entry>& entries) {
  constexpr size_t kMostShown = 5;
  std::vector<std::string> titles(std::min(entries.size(), kMostShown));
  for (size_t index = 0; index < titles.size(); ++index) titles[index] = shown(entries[index].title);
  return fmt::format("{}{}", fmt::join(titles, ", "), entries.size() > kMostShown ? " and more" : "");
}

Entry pick(const std::vector<Entry>& entries, std::string_view name, std::string_view kind, std::string_view flag) {
  // AUTOMATIC1111's titles end in a hash, and its clients remember them.
  std::string loose = ascii_lower(std::string(name.ends_with(']') ? name.substr(0, name.rfind(" [")) : name));
  std::ranges::replace(loose, '\\', '/');
  const auto is_loosely = [&](const fs::path& own) { return ascii_lower(own.string()) == loose; };
  const std::array<std::function<bool(const Entry&)>, 3> closest_first{
      [&](const Entry& entry) { return entry.title == name; },
      [&](const Entry& entry) { return is_loosely(entry.title) || is_loosely(entry.name); },
      [&](const Entry& entry) {
        const fs::path title = entry.title;
        return is_loosely(title.filename()) || is_loosely(title.stem()) ||
               is_loosely(title.parent_path() / title.stem());
      }};
  for (const auto& is_meant : closest_first) {
    std::vector<Entry> found;
    std::ranges::copy_if(entries, std::back_inserter(found), is_meant);
    if (found.size() == 1) return found.front();
    if (found.empty()) continue;
    fail(Fault::Input, "the {} {} could be any of {}. Give one of those.", kind, shown(name), some_of(found));
  }
  refuse(Status::NotFound, "there is no {} {} here. {}", kind, shown(name),
         entries.empty() ? fmt::format("Put it in the folder that the server is given with {}.", flag)
                         : fmt::format("The server has {}.", some_of(entries)));
}

std::string version_of(const std::string& path) {
  std::error_code ignored;
  return fmt::format("{}\n{} {}\n", path,
                     static_cast<int64_t>(fs::last_write_time(path, ignored).time_since_epoch().count()),
                     fs::file_size(path, ignored));
}

void replace_all(std::string& text, const std::string& from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

Catalogue::Catalogue(api::Options options, const Folders& folders, const api::Listener& listener,
                     const api::Facilities& facilities)
    : asked_(std::move(options)), folders_(in_full(folders)), found_(facilities.locate(asked_, listener)) {
  const bool is_parts = asked_.model.empty();
  const std::string& asked = is_parts ? asked_.overrides.unet : asked_.model;
  const std::string& found = is_parts ? found_.overrides.unet : found_.model;
  if (asked.empty()) return;
  given_ = {api::repair_utf8(fs::path(in_full(asked)).filename().string()), api::model_name(asked, found), found};
  for (Entry& entry : entries_in(folders_.models, "model_index.json")) {
    if (std::error_code ignored; fs::equivalent(entry.path, found, ignored)) given_ = {entry.title, entry.name, found};
  }
}

std::vector<Entry> Catalogue::models() const {
  std::vector<Entry> entries = entries_in(folders_.models, "model_index.json");
  // People keep a model's VAE beside it, as "NAME.vae.pt".
  std::erase_if(entries, [&](const Entry& entry) {
    return ascii_lower(entry.name).ends_with(".vae") || (given_ && entry.title == given_->title);
  });
  if (given_) entries.insert(entries.begin(), *given_);
  return entries;
}

std::vector<Entry> Catalogue::vaes() const { return entries_in(folders_.vaes, "config.json"); }

std::vector<Entry> Catalogue::upscalers() const { return entries_in(folders_.upscalers, "config.json"); }

std::vector<std::string> Catalogue::loras() const {
  return folders_.loras.empty() ? std::vector<std::string>() : adapters::Folder(kFiles, folders_.loras).names();
}

std::vector<std::string> Catalogue::embeddings() const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_in(folders_.embeddings, "model_index.json")) {
    names.push_back(fs::path(entry.title).stem().string());
  }
  return names;
}

Entry Catalogue::find_model(std::string_view name) const {
  if (given_ && (name == given_->title || name == asked_.model)) return *given_;
  return pick(models(), name, "model", "--models-dir");
}

Entry Catalogue::find_vae(std::string_view name) const { return pick(vaes(), name, "VAE", "--vae-dir"); }

Entry Catalogue::find_upscaler(std::string_view name) const {
  const std::vector<Entry> entries = upscalers();
  const bool has_label = std::ranges::count(entries, name, &Entry::name) > 0;
  return pick(entries, has_label ? name : pipeline::upscaler_file(std::string(name)), "upscaler", "--upscalers-dir");
}

Model Catalogue::open(std::string_view name, std::string_view vae) const {
  Model model{find_model(name), asked_};
  api::Options found = found_;
  if (!given_ || model.entry.title != given_->title) {
    model.options.model = model.entry.path;
    // What the flags say of one model is not true of the others.
    if (given_) model.options.overrides = {.safety_checker = asked_.overrides.safety_checker};
    if (given_) found.overrides = model.options.overrides;
    found.model = model.entry.path;
  }
  if (!vae.empty()) found.overrides.vae = model.options.overrides.vae = find_vae(vae).path;
  model.identity = version_of(model.entry.path) + version_of(found.overrides.vae);

  const std::scoped_lock lock(mutex_);
  Model& latest = opened_[model.entry.path];
  if (latest.identity == model.identity) return latest;
  const std::optional<package::Package> package = api::package_at(found.model);
  model.spec = std::make_shared<checkpoint::ModelSpec>(
      (package ? package->model(found.overrides) : checkpoint::open(kFiles, found.model, found.overrides)).spec);
  return latest = std::move(model);
}

Model Catalogue::open_default(const api::Listener& listener) const {
  if (given_) return open(given_->title);
  for (const Entry& entry : models()) {
    try {
      return open(entry.title);
    } catch (const Error& error) {
      if (error.fault() != Fault::Input) throw;
      listener.tell(api::Message::Kind::Warning, error.what());
    }
  }
  fail(Fault::Input,
       "--models-dir {} has no model to draw with. Put checkpoint files or diffusers folders in it, or name one with "
       "--model.",
       folders_.models);
}

void Catalogue::check_lora(const std::string& name) const {
  if (folders_.loras.empty()) {
    fail(Fault::Input, "the prompt names the LoRA {}, and this server has none. Start it with --lora-dir.",
         shown(name));
  }
  adapters::Folder(kFiles, folders_.loras).find(name);
}

api::Request Catalogue::with_folders(api::Request request) const {
  request.lora_folder = folders_.loras;
  request.embedding_folder = folders_.embeddings;
  return request;
}

std::string Catalogue::without_paths(std::string message) const {
  if (given_ && given_->path.find('/') != std::string::npos) replace_all(message, given_->path, given_->title);
  std::array folders{folders_.models, folders_.loras, folders_.embeddings, folders_.vaes, folders_.upscalers};
  // One may be inside another.
  std::ranges::sort(folders, std::greater(), &std::string::size);
  for (const std::string& folder : folders) {
    if (folder.size() <= 1) continue;
    replace_all(message, folder + "/", "");
    replace_all(message, folder, "the server's folder");
  }
  return message;
}

}  // namespace sfumato::server
