#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "support/seeded_files.h"

namespace sfumato::test {

/// Lists and configs of published models, where a copy of them is beside the checkout.
inline const std::filesystem::path kPublishedData = SFUMATO_TEST_DIR "/../../shared/data";

/// Lists' names, each with its prefix in a single file.
using TensorLists = std::vector<std::pair<std::string, std::string>>;

/// A file of zeros with those tensors. A LoRA's rank is 4.
inline seeded::TensorFile listed(const TensorLists& lists) {
  seeded::TensorFile file;
  for (const auto& [list, prefix] : lists) {
    std::ifstream lines(kPublishedData / "tensor-lists" / (list + ".txt"));
    for (std::string name, shape; lines >> name >> shape;) {
      std::istringstream numbers(shape);
      Dims dims;
      char separator = 0;
      for (int64_t extent = 0; numbers >> separator >> extent;) dims.push_back(extent < 0 ? 4 : extent);
      add_zeros(file, prefix + name, dims);
    }
  }
  return file;
}

}  // namespace sfumato::test
