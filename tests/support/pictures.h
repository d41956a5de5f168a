#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "api/facilities.h"
#include "api/types.h"

namespace sfumato::test {

/// One of tests/oracle/pictures/cases.json, such as "sd1", "sd2-v" or "sdxl", and what diffusers drew for it.
struct Picture {
  /// `folder` may name another in tests/oracle with cases of the same form.
  explicit Picture(const std::string& name, const std::string& folder = "pictures");

  /// Draws it, and says how near that is to diffusers' picture, in dB.
  double psnr(const api::Listener& listener = {}, const api::Facilities& facilities = api::all_facilities()) const;

  api::Options options;
  api::Request request;
  std::vector<uint8_t> expected;
};

inline double psnr_of(const std::string& name, const api::DeviceOptions& device, Precision precision) {
  Picture picture(name);
  picture.options.device = device;
  picture.options.precision = precision;
  return picture.psnr();
}

/// A seeded model, as a "file" or a "folder", written once for the whole test program. This also points SFUMATO_CACHE
/// at a folder that lasts as long.
std::filesystem::path seeded_model(const std::string& name, const std::string& format = "file");

}  // namespace sfumato::test
