#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kernel/builder.h"
#include "schedule/lowering.h"

namespace sfumato::schedule {

using kernel::Address;
using kernel::Term;
using kernel::Value;
using kernel::Variable;

struct Pixel {
  Value image, y, x;

  /// By its index through one image. That spares a division wherever only views lie between here and memory.
  static Pixel flat(Value image, Value index) { return {image, {}, index}; }
  bool is_flat() const { return y.id() == kernel::kNoValue; }
};

/// A run of adjacent channels, one to a lane. `first` is a multiple of `lanes`.
struct Channels {
  Value first;
  int lanes = 1;
};

/// A tensor's height and width, as arguments.
struct Plane {
  Value height, width;

  /// The pixel at an index counted through batch, height and width.
  Pixel at(Value index) const {
    const Value row = index / width;
    const Value image = row / height;
    return {image, row - image * height, index - row * width};
  }
  /// The pixel at an index counted through one image.
  Pixel at(Value image, Value index) const { return {image, index / width, index % width}; }
  Value contains(const Pixel& pixel) const {
    return (-1 < pixel.y) & (pixel.y < height) & (-1 < pixel.x) & (pixel.x < width);
  }
};

/// Where in the anchor's channels the root's first one reads: {0}, unless slices come between them.
std::vector<int64_t> windows_of(const Problem& problem);

/// Builds one kernel of a fusion. A template writes the loops round its anchor, and the emitter splices in the rest of
/// the fusion: what comes before the anchor when the template loads, and what comes after when it stores.
///
/// Sizes, strides and the offsets of slices become arguments, so the kernel is the same at every size.
class Emitter : public kernel::Builder {
 public:
  /// The anchor's value for the channels being stored, `window` channels further on.
  using AnchorValue = std::function<Value(int64_t window)>;

  Emitter(const Problem& problem, std::string name, std::optional<kernel::Group> group = {});

  const Problem& problem() const { return problem_; }

  /// An argument, and its value at this size.
  Value size(const std::string& name, int64_t value);
  Plane plane(const std::string& name, const Shape& shape);
  /// What follows from the number of a filter's outputs, or inputs: a constant, unless those are a branch's rank.
  Term from_outputs(const std::string& name, int64_t value);
  Term from_inputs(const std::string& name, int64_t value);
  /// The start of an operand's or the root's memory.
  Address memory_of(graph::NodeId id);
  Address workspace(kernel::Space space, kernel::Scalar element = kernel::Scalar::F32);

  /// The widest vector that divides `extent` and never straddles a seam in what `id` is computed from.
  int lanes_for(graph::NodeId id, int64_t extent) const;
  /// The same for the root and every operand of the anchor at once.
  int lanes_for_anchor(int64_t extent) const;
  /// The same for a vector of at most `lanes`, whatever the target's are.
  int seamless_lanes(graph::NodeId id, int lanes) const;
  /// Loops over all of a node's channels, in the widest vectors.
  void for_channels(graph::NodeId id, const std::function<void(Channels)>& body);
  /// The value of a node that does not depend on the anchor.
  Value load(graph::NodeId id, const Pixel& pixel, Channels channels);
  /// Copies `count` channels of such a node to `to`, or zeros unless the pixel is `inside` it.
  void stage(graph::NodeId id, const Pixel& pixel, Value inside, Channels from, int64_t count, Address to);
  /// The value of the anchor, which is a Gather.
  Value gather(const Pixel& pixel, Channels channels);
  /// Whether only views lie between the node and memory of this type.
  bool is_view_of(graph::NodeId id, DType dtype) const;
  /// Calls `use` with where such a node's value is; after a Concat, once in each branch.
  void locate(graph::NodeId id, const Pixel& pixel, Value channel, const std::function<void(Address)>& use);
  /// Computes the root from the anchor, and stores it.
  void store(const Pixel& pixel, Channels channels, const AnchorValue& anchor);
  /// The same in two halves, for a template that does all its loading first.
  struct Result {
    Address to;
    Value value;
  };
  Result compute(const Pixel& pixel, Channels channels, const AnchorValue& anchor);
  std::vector<int64_t> windows() const { return windows_of(problem_); }

  /// Prefetches one cache line of everything large that `load` of this node, or `store` of the root, would touch.
  void prefetch(graph::NodeId id, const Pixel& pixel, Value channel);

  /// For a fusion that is one launch of this kernel.
  Lowering lowering(int64_t tasks, int64_t multiply_adds = 0) const;
  /// Adds the kernel to a lowering of several, and returns a launch of it that still lacks its tasks.
  Launch add_to(Lowering& lowering) const;
  /// Gives one of `size`'s arguments another value in a launch.
  void set(Launch& launch, const std::string& name, int64_t value) const;

 private:
  /// Where a value is wanted. `window` is the sum of the slices passed on the way from the root.
  struct Place {
    Pixel pixel;
    Channels channels;
    int64_t window = 0;
  };

  Value evaluate(graph::NodeId id, Place place, const AnchorValue* anchor);
  Value read(graph::NodeId id, const Place& place);
  Value evaluate_concat(const graph::Node& node, Place place);
  /// Where a view, other than Concat, reads its operand.
  Place through_view(graph::NodeId id, Place place);
  Pixel unflatten(graph::NodeId id, const Pixel& pixel);
  Address address_of(graph::NodeId id, const Pixel& pixel, Value channel);
  std::string label(graph::NodeId id) const;

  const Problem& problem_;
  const graph::Graph& graph_;
  const std::vector<graph::NodeId> members_;
  Launch launch_;
  std::map<std::string, Value> sizes_;
  std::map<graph::NodeId, Address> memories_;
};

// A missing condition always holds, and costs nothing.

/// `index < limit`, unless that follows from the index being below `bound`.
std::optional<Value> below(Value index, int64_t limit, int64_t bound);
std::optional<Value> both(std::optional<Value> a, std::optional<Value> b);

/// The largest divisor of `extent` that is at most `limit`.
int64_t largest_divisor(int64_t extent, int64_t limit);
/// The same among the multiples of `step`, which divides `extent`. It is at least `step`.
inline int64_t largest_divisor(int64_t extent, int64_t limit, int64_t step) {
  return step * largest_divisor(extent / step, limit < step ? 1 : limit / step);
}

}  // namespace sfumato::schedule
