#pragma once

#include <sfumato/sfumato.hpp>

#include "cli/user.h"
#include "support/temp_variable.h"

namespace sfumato::test {

/// Someone who has both the library and the command line, with one kernel cache and no network.
class Programmer : public User {
 protected:
  /// Opened once, so each test also shows that those before it left it fit for use.
  static const Model& small() {
    static const Model opened(ModelOptions{.model = model(), .threads = 2});
    return opened;
  }

  /// As `generate()` asks for.
  static Request fox() { return {.prompt = "a fox", .seed = 1, .steps = 2}; }

  static std::string png_of(const Image& image) {
    const std::vector<uint8_t> file = image.encode();
    return {file.begin(), file.end()};
  }

  static const std::string& fox_png() {
    static const std::string file = png_of(small().generate(fox()));
    return file;
  }

  /// The status and the message of the Error that `work` must throw.
  template <typename Work>
  static std::string failure_of(const Work& work) {
    try {
      work();
    } catch (const v1::Error& error) {
      return std::to_string(error.status()) + ": " + error.what();
    }
    return "no failure";
  }

 private:
  TempVariable cache_{"SFUMATO_CACHE", cache};
  TempVariable device_{"SFUMATO_DEVICE", "cpu"};
  TempVariable offline_{"HF_HUB_OFFLINE", "1"};
  TempVariable hub_home_{"HF_HOME", elsewhere / "hub"};
};

}  // namespace sfumato::test
