#include "support/simt_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace sfumato::test::simt {
namespace {

std::string shell_word(const std::string& text) {
  std::string word = " '";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

}  // namespace

Library::Library(const std::string& source, const std::vector<std::string>& flags) {
  std::string folder = std::filesystem::temp_directory_path() / "sfumato-kernels-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    diagnostics_ = "cannot make " + folder;
    return;
  }
  // The loader knows a library by its path, even after the file has gone.
  static std::atomic<int> made = 0;
  const std::string output = folder + "/kernels" + std::to_string(made++) + ".so";
  std::ofstream(folder + "/kernels.cpp") << source;

  std::string command = "cd" + shell_word(folder) + " &&" + shell_word(SFUMATO_CXX) +
                        " -std=c++20 -march=native -fPIC -shared -fuse-ld=lld -fno-exceptions -nostdlib++ -I" +
                        shell_word(SFUMATO_TESTS_FOLDER);
  for (const std::string& flag : flags) command += shell_word(flag);
  command += " kernels.cpp" + shell_word(SFUMATO_SIMT_LIBRARY) + " -lm -o" + shell_word(output) + " >log 2>&1";
  if (std::system(command.c_str()) == 0) {
    handle_ = dlopen(output.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) diagnostics_ = dlerror();
  } else {
    std::ifstream log(folder + "/log");
    diagnostics_ = "the compiler failed:\n" + std::string(std::istreambuf_iterator<char>(log), {});
  }
  std::filesystem::remove_all(folder);
}

void* Library::find(const std::string& symbol) const { return handle_ ? dlsym(handle_, symbol.c_str()) : nullptr; }

}  // namespace sfumato::test::simt
