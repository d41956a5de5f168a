// redraw MODEL PROMPT OTHER-PROMPT
//
// Draws first.png from one prompt, and then second.png over it from the other. The model is loaded once.
#include <iostream>
#include <sfumato/sfumato.hpp>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: redraw MODEL PROMPT OTHER-PROMPT\n";
    return 2;
  }
  try {
    const sfumato::Model model(argv[1]);
    std::cout << "Drawing on " << model.info().device << '\n';

    sfumato::Request request;
    request.prompt = argv[2];
    request.seed = 1;
    request.steps = 8;
    const sfumato::Image first = model.generate(request);
    first.save("first.png");

    request.prompt = argv[3];
    request.init_image = first;
    request.strength = 0.8;
    const sfumato::Image second = model.generate(request);
    second.save("second.png");
    std::cout << second.parameters() << '\n';
    return 0;
  } catch (const sfumato::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return error.status();
  }
}
