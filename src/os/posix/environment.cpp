#include "os/environment.h"

#include <cstdlib>

namespace sfumato::os {

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::filesystem::path> home_directory() { return environment_variable("HOME"); }

std::optional<std::filesystem::path> certificate_bundle() {
  // Debian and Arch; Fedora; openSUSE; Alpine and macOS.
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(file, ignored)) return file;
  }
  return std::nullopt;
}

}  // namespace sfumato::os
