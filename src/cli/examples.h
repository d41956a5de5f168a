#pragma once

// What each command's help ends with.
namespace sfumato::cli {

inline constexpr const char* kGenerateExamples = R"(Examples:
  sfumato generate -m demo -p "a happy yellow star on a black background"
  sfumato generate -m stable-diffusion-v1-5/stable-diffusion-v1-5 -p "a lighthouse at dusk"
  sfumato generate -m model.safetensors -p "a red fox" -n "blurry" -W 768 --seed 1 -o fox.png
  sfumato generate -m ./diffusers-folder -p "a red fox" --sampler euler-a --steps 30 --count 4
  sfumato generate -m model.safetensors -p "a (red:1.3) fox" --lora ink.safetensors:0.8
  sfumato generate -m model.safetensors -p "a fox in oils" --init-image photo.jpg --strength 0.6
  sfumato generate -m model.safetensors -p "a hat" --init-image photo.jpg --mask head.png --only-masked
  sfumato generate -m model.safetensors -p "a fox" --controlnet canny.pth --control-image photo.jpg --canny
  sfumato generate -m model.safetensors -p "a red fox" --hires-scale 2 -o fox.webp
  sfumato generate --from fox.png --model-dir models --steps 40

`demo` is a built-in toy. It draws a circle, square, triangle, heart or star; red, orange, yellow,
green, blue, purple or pink; happy or sleepy if asked; on a white or black background.
A model named as owner/repo or owner/repo/file.safetensors is downloaded from the Hugging Face hub, once.)";

inline constexpr const char* kOverview = R"(Examples:
  sfumato generate -m demo -p "a happy yellow star on a black background"
  sfumato generate -m stable-diffusion-v1-5/stable-diffusion-v1-5 -p "a lighthouse at dusk"
  sfumato generate -m model.safetensors -p "a red fox" -o fox.png
  sfumato inspect fox.png

The first uses a built-in toy model. The second downloads Stable Diffusion 1.5, about 2 GB.
`sfumato COMMAND --help` lists a command's flags.)";

inline constexpr const char* kBenchExamples = R"(Examples:
  sfumato bench -m model.safetensors --threads 4 --profile
  sfumato bench -m model.safetensors --init-image photo.jpg --controlnet canny.pth --control-image photo.jpg)";

inline constexpr const char* kBuildExamples = R"(Examples:
  sfumato build -m model.safetensors --target cuda:sm_86 -o fox
  sfumato build -m model.safetensors --device vulkan -o fox
  fox/sfumato-run generate -p "a red fox" -W 768
  sfumato build -m model.safetensors -m another.safetensors --target webgpu -o site

The first needs no GPU. The second builds for all that the Vulkan GPU here can do. The last makes a web site.)";

inline constexpr const char* kTuneExamples = R"(Examples:
  sfumato tune -m model.safetensors --budget 10m
  sfumato tune -m model.safetensors --device cuda -W 768 -H 1024

Ctrl-C loses nothing, and the next run goes on from there. `generate` and `build` use what it finds.)";

inline constexpr const char* kRunnerOverview = R"(Examples:
  sfumato-run generate -p "a red fox" -W 768 -o fox.png
  sfumato-run generate -m another-checkpoint.safetensors -p "a red fox"

It has no compiler: the kernels, and by default the model, are those of the package that it is in.)";

}  // namespace sfumato::cli
