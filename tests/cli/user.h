#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "seeded_model.h"
#include "support/temp_folder.h"
#include "support/temp_process.h"

namespace sfumato::test {

using Words = std::vector<std::string>;

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// Someone at a shell in an empty folder. Models and the kernel cache are elsewhere, and shared by all the tests.
class User : public testing::Test {
 protected:
  static const TempFolder& shared() {
    static const TempFolder folder;
    return folder;
  }

  static std::string model(const std::string& name = "small-sd1", const std::string& format = "file") {
    const std::filesystem::path path = shared() / (format == "file" ? name + ".safetensors" : name);
    if (exists(path)) return path;
    format == "file" ? seeded::write_single_file(name, path) : seeded::write_folder(name, path);
    return path;
  }

  /// A quick picture, as out.png.
  static Words generate(const std::string& model_path = model()) {
    return {"generate", "-m", model_path, "-p", "a fox", "--steps", "2", "--seed", "1", "-o", "out.png"};
  }

  Command command(const Words& words) const {
    return {.arguments = Words{SFUMATO_PROGRAM} + words,
            .environment = {{"SFUMATO_CACHE", cache}, {"SFUMATO_DEVICE", "cpu"}, {"TERM", "xterm"}},
            .directory = here.path()};
  }

  Outcome succeed(const Words& words) const {
    Outcome outcome = run(command(words));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  TempFolder here;
  TempFolder elsewhere;
  std::filesystem::path cache = shared() / "cache";
};

}  // namespace sfumato::test
