#include "support/temp_folder.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <random>

#include "base/error.h"

namespace sfumato::test {

namespace fs = std::filesystem;

TempFolder::TempFolder() {
  std::random_device random;
  do {
    path_ = fs::temp_directory_path() / fmt::format("sfumato-test-{:08x}", random());
  } while (!fs::create_directory(path_));
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempFolder::write(const fs::path& name, std::string_view contents) const {
  fs::path path = path_ / name;
  fs::create_directories(path.parent_path());
  ensure((std::ofstream(path, std::ios::binary) << contents << std::flush).good(), "cannot write {}", path.string());
  return path;
}

std::string TempFolder::read(const fs::path& name) const {
  std::ifstream file(path_ / name, std::ios::binary);
  ensure(file.good(), "cannot read {}", (path_ / name).string());
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> TempFolder::files() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(path_)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(path_).generic_string());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace sfumato::test
