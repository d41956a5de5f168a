#pragma once

#include <memory>
#include <string>

#include "base/parallel.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/description.h"
#include "package/manifest.h"

namespace sfumato::package {

bool is_package(const checkpoint::Files& files, const std::string& path);

/// A package's folder. Opening it reads only the manifest.
class Package {
 public:
  /// `files` must outlive it.
  Package(const checkpoint::Files& files, std::string folder);

  const std::string& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }

  /// Fails if the file is missing, or has the wrong size.
  std::shared_ptr<const ByteSource> open(const StoredFile& file) const;
  /// Reads it all, and also fails if any byte has changed.
  void check(const StoredFile& file, Workers& workers) const;

  /// The model that it holds. That has its parts for good, so `overrides` may not name others.
  checkpoint::Checkpoint model(const checkpoint::Overrides& overrides = {}) const;
  /// As for any other model.
  checkpoint::Description describe() const;
  /// Fails unless its kernels are for this model's architecture. `name` is for the message.
  void check_serves(const checkpoint::ModelSpec& model, const std::string& name) const;

 private:
  const checkpoint::Files& files_;
  std::string folder_;
  Manifest manifest_;
};

}  // namespace sfumato::package
