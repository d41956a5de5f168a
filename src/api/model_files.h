#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "api/types.h"
#include "base/dump.h"
#include "base/parallel.h"
#include "package/package.h"

// The files and folders that options stand for.
namespace sfumato::api {

/// `demo` never is, since it always means the built-in model.
bool is_package(const std::string& name);
/// Nothing if `name` is anything else.
std::optional<package::Package> package_at(const std::string& name);
/// The one whose kernels are to be used: `--package`, or else the model, if it is one. Never one from the hub, since a
/// package is a program.
std::optional<package::Package> find_package(const Options& options);

/// `options` has paths. A package's weights are read in full the first time, to see that they are intact.
checkpoint::Checkpoint open_model(const Options& options, Workers& workers);
/// A file's name without its ending, or a folder's or a repository's. `found` is where `model` turned out to be.
std::string model_name(const std::filesystem::path& model, const std::filesystem::path& found);

/// Empty if the user has no cache folder.
std::filesystem::path kernel_cache();
/// Makes the folder. With none, the dump is empty.
Dump dump_into(const std::filesystem::path& folder, const Listener& listener);

}  // namespace sfumato::api
