#include "fuzz/targets.h"

#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/error.h"

namespace sfumato::fuzz {

bool accepts(const std::function<void()>& reading) {
  try {
    reading();
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::Input) throw;
    return false;
  }
}

std::vector<std::string> fixtures(std::string_view folder, std::string_view ending) {
  std::vector<std::string> contents;
  std::error_code absent;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::path(SFUMATO_TEST_DIR) / folder, absent)) {
    if (!entry.path().string().ends_with(ending)) continue;
    std::ifstream file(entry.path(), std::ios::binary);
    contents.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  return contents;
}

}  // namespace sfumato::fuzz
