#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "formats/safetensors.h"

/// Models with the real structure and made-up weights, the same bits on every platform. They draw noise, but noise
/// that depends on every block and every word.
namespace sfumato::seeded {

/// Small, with a native size of 64: "small-sd1", "small-sd2" (eps), "small-sd2-v", "small-sdxl", and "small-odd", whose
/// widths are not multiples of 16 and whose depths vary. Full size: "sd15", "sd21" (v) and "sdxl". Variants add
/// an ending to these, such as "-inpaint", "-refiner" or "-controlnet"; docs/models.md lists them.
std::vector<std::string> model_names();
/// What goes with a model, and is written in the same ways: "taesd", "esrgan-x4" and "safety-checker" at full size,
/// and small ones such as "small-esrgan-x2". A safety checker's folder is to be written over a model's. It flags
/// nothing, or if "-strict" everything.
std::vector<std::string> network_names();

struct Options {
  uint64_t seed = 0;
  /// F16, BF16 or F32. The values are rounded to F16 first.
  DType dtype = DType::F16;
};

/// What goes in one safetensors file. Tests edit it to make files with faults.
struct TensorFile {
  std::vector<formats::TensorToWrite> tensors;
  formats::Metadata metadata;
};

struct Weight;
formats::TensorToWrite folder_tensor(const Weight& weight, const Options& options);

/// Under the names of the original Stable Diffusion code. Values are made only when written.
TensorFile single_file(std::string_view model, const Options& options = {});
/// The two kinds of file in a diffusers folder, by relative path.
std::map<std::string, TensorFile> folder_weights(std::string_view model, const Options& options = {});
std::map<std::string, std::string> folder_configs(std::string_view model);

void write(const TensorFile& file, const std::filesystem::path& path);
inline void write_single_file(std::string_view model, const std::filesystem::path& path, const Options& options = {}) {
  write(single_file(model, options), path);
}
/// The same weights as a diffusers folder, without the tokenizers' vocabularies. Its scheduler is the published
/// model's: PNDM for SD 1, DDIM for SD 2, Euler with leading spacing for SDXL, and LCM for a model of that kind.
void write_folder(std::string_view model, const std::filesystem::path& folder, const Options& options = {});

}  // namespace sfumato::seeded
