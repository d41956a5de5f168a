#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/dtype.h"
#include "base/precision.h"
#include "checkpoint/checkpoint.h"
#include "hub/listener.h"
#include "pipeline/names.h"
#include "pipeline/progress.h"
#include "pipeline/request.h"
#include "pipeline/settings.h"

/// The library that the front ends stand on. Every failure is an `Error`.
namespace sfumato::api {

using checkpoint::Overrides;
using checkpoint::Prediction;
using checkpoint::Preset;
using pipeline::check_limits;
using pipeline::every_sampler;
using pipeline::Image;
using pipeline::Message;
using pipeline::parse_rng;
using pipeline::parse_sampler;
using pipeline::parse_schedule;
using pipeline::Phase;
using pipeline::Progress;
using pipeline::Request;
using pipeline::Settings;

using Download = hub::Progress;

inline constexpr int kMaxThreads = 1024;

struct DeviceOptions {
  /// "auto", or a back end's name with an optional ":index".
  std::string device = "auto";
  /// A preset that asks for less than the device has, such as "cpu:x86-64-v3" or "vulkan:f16".
  std::string target;
  /// By default, one for each core that the process may use.
  std::optional<int64_t> threads;
  /// Whether a GPU must pass a short test before its first use.
  bool self_test = true;
};

/// Which model to run, and how.
struct Options {
  /// A path, or a name on the hub; so is each part in `overrides`. It may be a package, which then also gives the
  /// kernels.
  std::string model;
  Overrides overrides;
  DeviceOptions device;
  /// By default as stored, or F16 at half precision.
  std::optional<DType> weights;
  std::optional<uint64_t> max_memory;
  /// A folder for the text of every compiler stage. Empty for none.
  std::filesystem::path dump;
  /// Any but HalfAfterNorms. By default, Half on a GPU.
  std::optional<Precision> precision;
  /// A package whose kernels are to be used, with a model of the architecture that it was built for.
  std::string package;
  /// Whether schedules follow the tuning records: the user's, or else those that a package was built with.
  bool use_tuning = true;
  /// No second request will come, so weights are freed after their last use.
  bool serves_once = false;
};

/// How long work keeps in touch. Any of these may be left empty.
struct Listener {
  std::function<void(const Progress&)> progress;
  std::function<void(const Message&)> message;
  /// Asked often, and from any thread. Once it says so, the work fails with Fault::Interrupted.
  std::function<bool()> cancelled;
  std::function<void(const Download&)> download;
  /// Only if the request asks for previews.
  std::function<void(const Image&)> preview;

  void check_cancelled() const;
  void tell(Message::Kind kind, std::string text) const;
};

/// As `--precision` spells it.
inline std::string_view flag_value(Precision precision) {
  switch (precision) {
    case Precision::Single: return "f32";
    case Precision::BrainFloat: return "bf16";
    case Precision::Integer: return "int8";
    default: return "f16";
  }
}

std::string_view version();
/// A seed for a user who gave none: 32 bits, since torch's CPU generator reads no more.
uint64_t pick_seed();
/// `bytes` with U+FFFD for whatever is not UTF-8.
std::string repair_utf8(std::string_view bytes);

}  // namespace sfumato::api
