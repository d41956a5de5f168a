#pragma once

#include <string>

#include "api/bench.h"
#include "api/build.h"
#include "api/devices.h"
#include "api/generate.h"
#include "api/inspect.h"
#include "api/tune.h"
#include "api/verify.h"

/// What each command prints on standard output: for people, and with --json.
namespace sfumato::cli {

/// For standard error, after the paths.
std::string summary_of(const api::Generated& generated);
std::string summary_of(const api::Built& built);

std::string as_text(const api::Description& description);
std::string as_text(const api::PackageDescription& package);
std::string as_text(const api::ImageDescription& image);
std::string as_text(const api::DeviceList& devices);
std::string as_text(const api::Benchmark& benchmark);
std::string as_text(const api::Verification& verification);
std::string as_text(const api::Tuned& tuned);

/// `warnings` are those that standard error got.
std::string as_json(const api::Generated& generated, const std::vector<std::string>& warnings);
std::string as_json(const api::Built& built);
std::string as_json(const api::PackageDescription& package);
std::string as_json(const api::Description& description);
std::string as_json(const api::ImageDescription& image);
std::string as_json(const api::DeviceList& devices);
std::string as_json(const api::Benchmark& benchmark);
std::string as_json(const api::Verification& verification);
std::string as_json(const api::Tuned& tuned);

}  // namespace sfumato::cli
