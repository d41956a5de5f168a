#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "api/facilities.h"

// The files that users give for a request.
namespace sfumato::api {

/// Where a request's pixels are. Each is empty if it has them already, or needs none.
struct PictureFiles {
  std::string init_image;
  std::string mask;
  /// In the order of the request's controls.
  std::vector<std::string> controls;
};

/// Fills in the request's pixels. Returns the init image's colour profile, which then suits the result too.
std::string read_pictures(const PictureFiles& files, Request& request, const Listener& listener);

/// A mask, as it was meant. The listener is told if that took more than reading white from black.
raster::Image mask_from(const raster::Image& picture, std::string_view name, const Listener& listener = {});
raster::Image read_mask(const std::string& path, const Listener& listener = {});

/// A request that a Session can draw: within the limits, with its pixels, and with paths for names on the hub.
Request prepare(Request request, const PictureFiles& files, const Listener& listener, const Facilities& facilities);

inline constexpr uint64_t kMaxTextBytes = uint64_t{1} << 20;

/// A text file as any editor saves it, in UTF-8 with line feeds, and with no blanks at its end.
std::string read_text(const std::filesystem::path& path, const Listener& listener = {});

}  // namespace sfumato::api
