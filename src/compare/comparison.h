#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/generate.h"
#include "compare/trial.h"

/// Two settings draw the same pictures, and are measured.
namespace sfumato::compare {

inline constexpr int64_t kMaxPairs = 1000;
inline constexpr std::array<const char*, 2> kSideNames{"A", "B"};

struct Setting {
  /// Its model, and what sets it apart.
  std::string label;
  /// Both have the same seed and count. The prompt is not read.
  api::Request request;
  api::Options options;
  api::Filing filing;
  /// With "--prompt" and a prompt after them, they have this program serve a trial of the same.
  std::vector<std::string> arguments;
};

struct Comparison {
  std::array<Setting, 2> settings;
  std::vector<std::string> prompts;
  /// A path or a name on the hub. Empty for no CLIP score.
  std::string clip;
  /// As a Destination takes it.
  std::filesystem::path sheet;
  /// Is told what is about to be done.
  std::function<void(const std::string&)> announce;
};

/// What both settings drew of one prompt and seed.
struct Pair {
  std::string prompt;
  uint64_t seed = 0;
  /// Nothing is measured if a safety checker withheld either picture.
  bool flagged = false;
  /// Infinite if they are the same.
  std::optional<double> psnr;
  std::optional<double> ssim;
  std::array<std::optional<double>, 2> clip_scores;
};

struct Side {
  std::string label;
  Machine machine;
  /// Over the prompts: the median times, and the most memory.
  Measures measures;
  std::optional<double> clip_score;
};

/// Of the pairs that have a finite value.
struct Spread {
  double mean = 0;
  double least = 0;
};

struct Compared {
  std::array<Side, 2> sides;
  std::vector<Pair> pairs;
  std::optional<Spread> psnr;
  std::optional<Spread> ssim;
  int64_t identical = 0;
  /// Empty if every pair was flagged.
  std::filesystem::path sheet;
};

/// Whatever is wrong with either setting, a prompt, the CLIP model or the output is found before anything is drawn.
Compared compare(const Comparison& comparison, const api::Listener& listener, const api::Facilities& facilities);

/// Runs `work`. A failure says which setting it was for.
void on_behalf_of(size_t side, const std::function<void()>& work);

}  // namespace sfumato::compare
