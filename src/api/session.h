#pragma once

#include <functional>
#include <memory>
#include <string>

#include "api/facilities.h"
#include "api/types.h"
#include "pipeline/model.h"

namespace sfumato::api {

/// Where a request's time went.
struct Seconds {
  double compile = 0;
  double load = 0;
  double probe = 0;
  double text = 0;
  /// The median pass of the denoiser over one batch, and the median decoding of one image.
  double step = 0;
  double decode = 0;
  double total = 0;
  /// All of the VAE encoder's work, and all of an upscaler's.
  double encode = 0;
  double upscale = 0;
};

struct Report {
  Request request;
  Settings settings;
  checkpoint::ModelSpec spec;
  std::string device;
  std::string target;
  int threads = 0;
  Seconds seconds;
  /// Distinct kernels, over the session so far.
  int kernels_compiled = 0;
  int kernels_cached = 0;
  /// Of the process, which leaves out a GPU's own.
  uint64_t peak_memory_bytes = 0;
  /// Of the arithmetic.
  Precision precision = Precision::Single;
};

/// A model on a device. Opening one downloads it if need be, and reads only headers; the first request loads the
/// weights, and later ones reuse them.
class Session {
 public:
  explicit Session(const Options& options, Listener listener = {}, const Facilities& facilities = all_facilities());
  ~Session();

  using Deliver = std::function<void(const Image&, const Settings&)>;
  /// Hands over each image as it is finished. The session survives a failure, and a cancellation.
  Report generate(const Request& request, const Deliver& deliver = {}, const pipeline::Observe& observe = {});

  /// As given, but with the paths of what was named on the hub.
  const Options& options() const;
  pipeline::Model& model();
  const Listener& listener() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sfumato::api
