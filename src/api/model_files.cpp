#include "api/model_files.h"

#include "api/host_files.h"
#include "api/locate.h"
#include "api/verdicts.h"
#include "base/error.h"
#include "os/environment.h"
#include "os/file.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;

const HostFiles kFiles;

void check_intact(const package::Package& package, const package::StoredFile& file, Workers& workers) {
  // This names a piece that is missing, or of the wrong size.
  package.open(file);
  std::string subject;
  for (const std::string& piece : file.pieces()) {
    const fs::path path = fs::path(package.folder()) / piece;
    const auto modified = static_cast<int64_t>(fs::last_write_time(path).time_since_epoch().count());
    subject += fmt::format("Checksum {} of {}, written at {}\n", file.checksum, fs::canonical(path).string(), modified);
  }
  check_once(subject, [&] { package.check(file, workers); });
}

void make_dump_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    fail(Fault::Input, "--dump cannot make the folder {}: {}. Name another.", folder.string(), error.message());
}

}  // namespace

bool is_package(const std::string& name) { return name != kDemoModel && package::is_package(kFiles, name); }

std::optional<package::Package> package_at(const std::string& name) {
  if (!is_package(name)) return std::nullopt;
  return package::Package(kFiles, name);
}

std::optional<package::Package> find_package(const Options& options) {
  if (!options.package.empty()) return package::Package(kFiles, options.package);
  return package_at(options.model);
}

checkpoint::Checkpoint open_model(const Options& options, Workers& workers) {
  const std::optional<package::Package> package = package_at(options.model);
  if (!package) return checkpoint::open(kFiles, options.model, options.overrides);
  for (const package::StoredFile& file : package->manifest().weight_files) check_intact(*package, file, workers);
  return package->model(options.overrides);
}

std::string model_name(const fs::path& model, const fs::path& found) {
  std::error_code ignored;
  if (!fs::is_directory(found, ignored)) return repair_utf8(model.stem().string());
  return repair_utf8((fs::absolute(model, ignored) / "").lexically_normal().parent_path().filename().string());
}

Dump dump_into(const fs::path& folder, const Listener& listener) {
  if (folder.empty()) return {};
  make_dump_folder(folder);
  return [folder, &listener](const std::string& file, const std::string& text) {
    listener.check_cancelled();
    make_dump_folder((folder / file).parent_path());
    os::write_atomically(folder / file, std::as_bytes(std::span(text)), os::Flush::Lazily);
  };
}

fs::path kernel_cache() {
  const std::optional<fs::path> cache = os::cache_directory();
  return cache ? *cache / "kernels" : fs::path();
}

}  // namespace sfumato::api
