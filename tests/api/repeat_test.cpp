#include "api/repeat.h"

#include <gmock/gmock.h>

#include "support/temp_folder.h"

namespace sfumato::api {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Repeating, WithANewPromptWarnsOfTheLorasThatWereInTheOld) {
  test::TempFolder folder;
  const Original original = read_original(
      folder.write("fox.txt", "a fox <lora:ink:0.8>\nSteps: 2, Version: Sfumato 0.1.0, Prompt syntax: A1111"));
  const auto said_of = [&](Request request) {
    std::vector<std::string> said;
    Options options{.model = "demo"};
    PictureFiles pictures;
    adopt_files(original, {}, options, request, pictures,
                {.message = [&](const Message& message) { said.push_back(message.text); }});
    return said;
  };
  EXPECT_THAT(said_of({.prompt = "an owl"}), ElementsAre(HasSubstr("<lora:ink:0.8>")));
  EXPECT_THAT(said_of({.prompt = "an owl <lora:ink:0.5>"}), IsEmpty());
  EXPECT_THAT(said_of({.prompt = "an owl", .loras = {{"styles/ink.safetensors"}}}), IsEmpty());
}

}  // namespace
}  // namespace sfumato::api
