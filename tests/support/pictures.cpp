#include "support/pictures.h"

#include <algorithm>
#include <cstdlib>

#include "api/session.h"
#include "base/error.h"
#include "cli/arguments.h"
#include "formats/json.h"
#include "os/file.h"
#include "seeded_model.h"
#include "support/psnr.h"
#include "support/temp_folder.h"

namespace sfumato::test {
namespace {

namespace fs = std::filesystem;

struct Case {
  std::string name, model, format;
  std::vector<std::string> flags;
};

Case find_case(const fs::path& file, const std::string& name) {
  const std::vector<std::byte> bytes = os::try_read_file(file).value();
  std::vector<Case> cases;
  formats::walk_json({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                     [&](std::span<const std::string> path, formats::JsonType, std::string_view text) {
                       if (path.size() == 1) cases.emplace_back();
                       if (path.size() == 3) cases.back().flags.emplace_back(text);
                       if (path.size() != 2) return;
                       if (path[1] == "name") cases.back().name = text;
                       if (path[1] == "model") cases.back().model = text;
                       if (path[1] == "format") cases.back().format = text;
                     });
  const auto found = std::ranges::find(cases, name, &Case::name);
  ensure(found != cases.end(), "{} has no case {}", file.string(), name);
  return *found;
}

}  // namespace

fs::path seeded_model(const std::string& name, const std::string& format) {
  static const TempFolder folder;
  setenv("SFUMATO_CACHE", (folder / "cache").c_str(), 1);
  const fs::path path = folder / (format == "file" ? name + ".safetensors" : name);
  if (!exists(path)) format == "file" ? seeded::write_single_file(name, path) : seeded::write_folder(name, path);
  return path;
}

Picture::Picture(const std::string& name, const std::string& folder) {
  const fs::path pictures = fs::path(SFUMATO_TEST_DIR) / "oracle" / folder;
  const Case found = find_case(pictures / "cases.json", name);
  const std::string model = seeded_model(found.model, found.format);
  std::vector<const char*> words{"sfumato", "generate", "--device", "cpu", "-m", model.c_str()};
  for (const std::string& flag : found.flags) words.push_back(flag.c_str());
  const cli::Arguments arguments = cli::parse_arguments(static_cast<int>(words.size()), words.data());
  options = arguments.options;
  request = arguments.request;

  const auto file = os::open_file(pictures / (name + ".rgb"));
  expected.resize(file->size());
  file->read(0, std::as_writable_bytes(std::span(expected)));
}

double Picture::psnr(const api::Listener& listener, const api::Facilities& facilities) const {
  double decibels = 0;
  api::Session(options, listener, facilities).generate(request, [&](const api::Image& image, const api::Settings&) {
    decibels = test::psnr(image.rgb, expected);
  });
  return decibels;
}

}  // namespace sfumato::test
