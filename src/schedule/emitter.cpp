#include "schedule/emitter.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "schedule/activations.h"
#include "schedule/quantised_weight.h"

namespace sfumato::schedule {

using graph::Node;
using graph::NodeId;
using graph::Op;
using kernel::Scalar;
using kernel::Space;

namespace {

void collect_windows(const Problem& problem, NodeId id, int64_t window, std::set<int64_t>& windows) {
  if (problem.fusion.reads(id)) return;
  if (id == problem.fusion.anchor) {
    windows.insert(window);
    return;
  }
  const Node& node = problem.graph[id];
  for (const NodeId operand : node.operands) {
    collect_windows(problem, operand, window + (node.op == Op::Slice ? node.attributes.begin : 0), windows);
  }
}

}  // namespace

std::vector<int64_t> windows_of(const Problem& problem) {
  std::set<int64_t> found;
  collect_windows(problem, problem.fusion.root, 0, found);
  return {found.begin(), found.end()};
}

std::optional<Value> below(Value index, int64_t limit, int64_t bound) {
  return bound <= limit ? std::nullopt : std::optional(index < limit);
}

std::optional<Value> both(std::optional<Value> a, std::optional<Value> b) { return a && b ? *a & *b : a ? a : b; }

int64_t largest_divisor(int64_t extent, int64_t limit) {
  int64_t divisor = std::min(extent, limit);
  while (extent % divisor != 0) --divisor;
  return divisor;
}

Emitter::Emitter(const Problem& problem, std::string name, std::optional<kernel::Group> group)
    : Builder(std::move(name), group),
      problem_(problem),
      graph_(problem.graph),
      members_(members_of(problem.graph, problem.fusion)) {}

Value Emitter::size(const std::string& name, int64_t value) {
  const auto [entry, is_new] = sizes_.try_emplace(name);
  if (is_new) {
    entry->second = argument(name);
    launch_.arguments.push_back(value);
  }
  return entry->second;
}

Plane Emitter::plane(const std::string& name, const Shape& shape) {
  return {size(name + ".height", shape.height), size(name + ".width", shape.width)};
}

Term Emitter::from_outputs(const std::string& name, int64_t value) {
  return problem_.factor() == Factor::Down ? Term(size(name, value)) : Term(value);
}

Term Emitter::from_inputs(const std::string& name, int64_t value) {
  return problem_.factor() == Factor::Up ? Term(size(name, value)) : Term(value);
}

Address Emitter::memory_of(NodeId id) {
  const auto [entry, is_new] = memories_.try_emplace(id);
  if (is_new) {
    const Space space = id == problem_.fusion.root ? Space::Output : Space::Input;
    const DType dtype = graph_[id].dtype;
    entry->second = buffer(label(id), space, is_quantised(dtype) ? Scalar::I32 : kernel::scalar_of(dtype));
    launch_.buffers.emplace_back(id);
  }
  return entry->second;
}

Address Emitter::workspace(Space space, Scalar element) {
  launch_.buffers.emplace_back(std::nullopt);
  return buffer("workspace", space, element);
}

int Emitter::lanes_for(NodeId id, int64_t extent) const {
  return seamless_lanes(id, static_cast<int>(std::gcd(extent, problem_.target.lanes)));
}

int Emitter::lanes_for_anchor(int64_t extent) const {
  int lanes = lanes_for(problem_.fusion.root, extent);
  for (const NodeId operand : problem_.anchor().operands) lanes = lanes_for(operand, lanes);
  return lanes;
}

int Emitter::seamless_lanes(NodeId id, int lanes) const {
  const Node& node = graph_[id];
  if (node.shape.channels == 1) return lanes;
  // A GPU's vectors must be aligned in memory too.
  const bool aligned = problem_.target.is_gpu();
  if (problem_.fusion.reads(id) || id == problem_.fusion.anchor) {
    return aligned ? static_cast<int>(std::gcd(lanes, node.shape.channels)) : lanes;
  }
  if (node.op == Op::Concat) lanes = std::gcd(lanes, graph_.operand(id, 0).shape.channels);
  if (node.op == Op::Slice && (aligned || !problem_.fusion.reads(node.operands[0]))) {
    lanes = std::gcd(lanes, node.attributes.begin);
  }
  for (const NodeId operand : node.operands) lanes = seamless_lanes(operand, lanes);
  return lanes;
}

void Emitter::for_channels(NodeId id, const std::function<void(Channels)>& body) {
  const int64_t channels = graph_[id].shape.channels;
  const int lanes = lanes_for(id, channels);
  loop(0, channels, lanes, [&](Value first) { body({first, lanes}); });
}

Value Emitter::load(NodeId id, const Pixel& pixel, Channels channels) {
  return evaluate(id, {pixel, channels}, nullptr);
}

void Emitter::stage(NodeId id, const Pixel& pixel, Value inside, Channels from, int64_t count, Address to) {
  when(inside, [&] {
    loop(0, count, from.lanes, [&](Value c) { (to + c).store(load(id, pixel, {from.first + c, from.lanes})); });
  });
  when(!inside, [&] { loop(0, count, from.lanes, [&](Value c) { (to + c).store(constant(0, from.lanes)); }); });
}

Value Emitter::gather(const Pixel& pixel, Channels channels) {
  const std::vector<NodeId>& operands = problem_.anchor().operands;
  const Value id = load(operands[1], pixel, {index(0), 1});
  const Value last = size("table.rows", problem_.anchor_operand(0).shape.width) - 1;
  return load(operands[0], {pixel.image, index(0), min(max(id, 0), last)}, channels);
}

bool Emitter::is_view_of(NodeId id, DType dtype) const {
  if (problem_.fusion.reads(id)) return graph_[id].dtype == dtype;
  return is_view(graph_[id].op) &&
         std::ranges::all_of(graph_[id].operands, [&](NodeId operand) { return is_view_of(operand, dtype); });
}

void Emitter::locate(NodeId id, const Pixel& pixel, Value channel, const std::function<void(Address)>& use) {
  const Node& node = graph_[id];
  if (problem_.fusion.reads(id)) return use(address_of(id, pixel, channel));
  if (node.op == Op::Concat) {
    const int64_t seam = graph_.operand(id, 0).shape.channels;
    when(channel < seam, [&] { locate(node.operands[0], pixel, channel, use); });
    when(!(channel < seam), [&] { locate(node.operands[1], pixel, channel - seam, use); });
    return;
  }
  const Place source = through_view(id, {pixel, {channel}});
  locate(node.operands[0], source.pixel, source.channels.first, use);
}

void Emitter::store(const Pixel& pixel, Channels channels, const AnchorValue& anchor) {
  const auto [to, value] = compute(pixel, channels, anchor);
  to.store(value);
}

Emitter::Result Emitter::compute(const Pixel& pixel, Channels channels, const AnchorValue& anchor) {
  const Value value = evaluate(problem_.fusion.root, {pixel, channels}, &anchor);
  return {address_of(problem_.fusion.root, pixel, channels.first), value};
}

Value Emitter::evaluate(NodeId id, Place place, const AnchorValue* anchor) {
  const Node& node = graph_[id];
  if (node.shape.channels == 1 && place.channels.lanes > 1) {
    return splat(evaluate(id, {place.pixel, {index(0), 1}, place.window}, anchor), place.channels.lanes);
  }
  if (node.shape.channels == 1) place.channels.first = index(0);
  if (problem_.fusion.reads(id)) return read(id, place);
  if (id == problem_.fusion.anchor) return (*anchor)(place.window);
  if (node.op == Op::Concat) return evaluate_concat(node, place);
  if (is_view(node.op)) return evaluate(node.operands[0], through_view(id, place), anchor);
  place.pixel = unflatten(id, place.pixel);
  const Value first = evaluate(node.operands[0], place, anchor);
  return emit_elementwise(node, first, node.operands.size() > 1 ? evaluate(node.operands[1], place, anchor) : first);
}

Value Emitter::read(NodeId id, const Place& place) {
  const Node& node = graph_[id];
  const auto [first, lanes] = place.channels;
  if (!is_quantised(node.dtype)) return address_of(id, place.pixel, first).load(lanes);
  // A filter has a row for each image, and a table for each pixel.
  const Value row = node.shape.batch > 1 ? place.pixel.image : place.pixel.x;
  return QuantisedWeight(memory_of(id), node.recipe).load_run(row, first, lanes);
}

Value Emitter::evaluate_concat(const Node& node, Place place) {
  const int64_t seam = graph_[node.operands[0]].shape.channels;
  const Value channel = place.channels.first;
  const Variable value(constant(0, place.channels.lanes));
  when(channel < seam, [&] { value.set(evaluate(node.operands[0], place, nullptr)); });
  place.channels.first = channel - seam;
  when(!(channel < seam), [&] { value.set(evaluate(node.operands[1], place, nullptr)); });
  return value.get();
}

Emitter::Place Emitter::through_view(NodeId id, Place place) {
  const Node& node = graph_[id];
  const int64_t begin = node.attributes.begin;
  Pixel& pixel = place.pixel;
  if (node.op == Op::Slice) {
    // Slices of one merged projection differ only here, and so share their kernels.
    const bool of_memory = problem_.fusion.reads(node.operands[0]);
    place.channels.first = place.channels.first + (of_memory ? size(label(id) + ".begin", begin) : index(begin));
    place.window += begin;
  } else if (node.op == Op::SliceBatch) {
    // The remainder matters only to a single image that is being broadcast.
    pixel.image = pixel.image % size(label(id) + ".images", node.shape.batch) + size(label(id) + ".begin", begin);
  } else if (node.op == Op::Repeat) {
    pixel.image = pixel.image % size(label(id) + ".period", graph_.operand(id, 0).shape.batch);
  } else {
    pixel = unflatten(id, pixel);
    pixel = {pixel.image, pixel.y / 2, pixel.x / 2};
  }
  return place;
}

Pixel Emitter::unflatten(NodeId id, const Pixel& pixel) {
  return pixel.is_flat() ? plane(label(id), graph_[id].shape).at(pixel.image, pixel.x) : pixel;
}

void Emitter::prefetch(NodeId id, const Pixel& pixel, Value channel) {
  const Node& node = graph_[id];
  // Biases and scalars are in the cache already.
  if (node.op == Op::Weight || node.shape.channels == 1) return;
  if (problem_.fusion.reads(id) || id == problem_.fusion.root) address_of(id, pixel, channel).prefetch();
  if (problem_.fusion.reads(id) || id == problem_.fusion.anchor || node.op == Op::Slice) return;
  if (node.op == Op::Concat) {
    const int64_t seam = graph_.operand(id, 0).shape.channels;
    when(channel < seam, [&] { prefetch(node.operands[0], pixel, channel); });
    when(!(channel < seam), [&] { prefetch(node.operands[1], pixel, channel - seam); });
    return;
  }
  const Pixel source = is_view(node.op) ? through_view(id, {pixel, {channel}}).pixel : pixel;
  for (const NodeId operand : node.operands) prefetch(operand, source, channel);
}

// A stride of zero broadcasts. Since strides are arguments, a batch of one needs no kernel of its own.
Address Emitter::address_of(NodeId id, const Pixel& pixel, Value channel) {
  const Shape& shape = graph_[id].shape;
  const auto stride = [&](const char* axis, int64_t extent, int64_t elements) {
    const int64_t value = extent == 1 ? 0 : elements;
    const bool is_fixed = graph_[id].op == Op::Weight && graph_[id].recipe.factor != Factor::Up;
    return is_fixed ? index(value) : size(label(id) + axis, value);
  };
  const int64_t row = shape.width * shape.channels;
  Value image_offset = pixel.image * stride(".image_stride", shape.batch, shape.height * row);
  if (problem_.target.is_gpu() && graph_[id].op != Op::Weight) {
    image_offset =
        image_offset - size(label(id) + ".origin", problem_.origins.contains(id) ? problem_.origins.at(id) : 0);
  }
  if (pixel.is_flat()) return memory_of(id) + image_offset + pixel.x * shape.channels + channel;
  const Value y_offset = pixel.y * stride(".y_stride", shape.height, row);
  const Value x_offset = pixel.x * stride(".x_stride", shape.width, shape.channels);
  return memory_of(id) + image_offset + y_offset + x_offset + channel;
}

std::string Emitter::label(NodeId id) const {
  const std::vector<NodeId>& operands = problem_.fusion.operands;
  if (problem_.fusion.reads(id)) return fmt::format("in{}", std::ranges::find(operands, id) - operands.begin());
  if (id == problem_.fusion.root) return "out";
  return fmt::format("{}{}", name_of(graph_[id].op), std::ranges::find(members_, id) - members_.begin());
}

Lowering Emitter::lowering(int64_t tasks, int64_t multiply_adds) const {
  return {.kernels = {kernel()}, .launches = {{0, launch_.buffers, launch_.arguments, tasks, multiply_adds}}};
}

Launch Emitter::add_to(Lowering& lowering) const {
  Launch launch = launch_;
  launch.kernel = static_cast<int>(lowering.kernels.size());
  lowering.kernels.push_back(kernel());
  return launch;
}

void Emitter::set(Launch& launch, const std::string& name, int64_t value) const {
  launch.arguments[kernel()[sizes_.at(name).id()].integer] = value;
}

}  // namespace sfumato::schedule
