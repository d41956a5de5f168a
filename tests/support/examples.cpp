#include "support/examples.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "passes/add_branches.h"

namespace sfumato::test {
namespace {

using graph::NodeId;

// Winograd's transforms magnify rounding, tiles of 6 the most.
constexpr double kWinogradTolerance = 1e-4;

NodeId activations(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(48), Rate::Step, 0, 4);
  return g.concat(g.concat(g.silu(x), g.gelu(x)), g.quick_gelu(x));
}

NodeId huge_activations(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(16), Rate::Step, 0, 1e20F);
  return g.add(g.add(g.silu(x), g.gelu(x)), g.quick_gelu(x));
}

NodeId rectifiers_and_ratios(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(16), Rate::Step, 0, 2);
  const NodeId divisor = g.normal("divisor", {size.batch, 1, 1, 1}, Rate::Step, 8, 0.5);
  const NodeId bounded = g.affine(g.tanh(x), 3, -1);
  const NodeId saturated = g.tanh(g.affine(x, 1000));
  const NodeId smooth = g.concat(g.concat(bounded, saturated), g.divide(x, divisor));
  const NodeId rectified = g.relu(x);
  return g.concat(smooth, g.concat(rectified, g.leaky_relu(x, 0.2F)));
}

NodeId guidance(RandomGraph& g, Shape size) {
  const NodeId both = g.normal("x", {2 * size.batch, size.height, size.width, 4});
  const NodeId scale = g.slice(g.normal("coefficients", {1, 1, 1, 3}), 1, 1);
  const NodeId plain = g.slice_batch(both, 0, size.batch);
  const NodeId guided = g.add(plain, g.multiply(scale, g.subtract(g.slice_batch(both, size.batch, size.batch), plain)));
  return g.add(guided, g.slice_batch(both, 1, 1));
}

NodeId ragged_views(RandomGraph& g, Shape size) {
  const NodeId a = g.normal("a", size.with_channels(6));
  const NodeId joined = g.concat(a, g.normal("b", size.with_channels(34)));
  return g.repeat(g.upsample(g.slice(joined, 3, 32), 2 * size.height - 1, 2 * size.width), 2);
}

NodeId embedding(RandomGraph& g, Shape size) {
  const int64_t tokens = size.height * size.width;
  std::vector<float> ids(size.batch * tokens);
  for (size_t index = 0; index < ids.size(); ++index) ids[index] = static_cast<float>(index * 7 % 23) - 1;
  const NodeId words = g.gather(g.table(20, 24), g.given("ids", {size.batch, 1, tokens, 1}, ids, DType::I32));
  const NodeId text = g.add(words, g.table(tokens, 24));
  ids.resize(size.batch);
  return g.add(text, g.gather(text, g.given("ends", {size.batch, 1, 1, 1}, ids, DType::I32)));
}

NodeId ragged_linear(RandomGraph& g, Shape size) {
  return g.biased(g.project(g.project(g.normal("x", size.with_channels(13)), 70), 3));
}

NodeId feed_forward(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(32));
  const NodeId both = g.biased(g.project(g.normed(x), 192));
  const NodeId gated = g.multiply(g.slice(both, 0, 96), g.gelu(g.slice(both, 96, 96)));
  return g.add(x, g.biased(g.project(gated, 32)));
}

NodeId direct_convolutions(RandomGraph& g, Shape size) {
  return g.biased(g.project(g.silu(g.project(g.normal("x", size.with_channels(4)), 32, 3)), 20, 3, 2));
}

// As a VAE's encoder halves an image: with zeros only below and to the right.
NodeId lopsided_convolution(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", {size.batch, 2 * size.height + 1, 2 * size.width, 8});
  return g.relu(g.halving_conv(x, g.filter(16, 3, 8)));
}

// Its groups straddle the join, as in a UNet's way up.
NodeId resnet(RandomGraph& g, Shape size) {
  const NodeId hidden = g.normal("x", size.with_channels(32));
  const NodeId x = g.concat(hidden, g.normal("skip", size.with_channels(16)));
  const NodeId time = g.normal("time", {size.batch, 1, 1, 40});
  const NodeId h = g.add(g.biased(g.project(g.silu(g.group_normed(x, 4)), 40, 3)), time);
  return g.add(g.project(x, 40), h);
}

NodeId upsampler(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(18));
  return g.biased(g.project(g.upsample(x, 2 * size.height - 1, 2 * size.width - 1), 3, 3));
}

NodeId self_attention(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(16));
  const NodeId q = g.project(x, 80);
  const NodeId k = g.project(x, 80);
  return g.attention(q, k, g.biased(g.project(x, 80)), 2);
}

NodeId cross_attention(RandomGraph& g, Shape size) {
  const NodeId context = g.normal("context", {2 * size.batch, 1, 77, 8}, Rate::Request);
  const NodeId q = g.project(g.repeat(g.normal("x", size.with_channels(8)), 2), 21);
  const NodeId k = g.project(context, 21);
  return g.add(q, g.attention(q, k, g.project(context, 21), 3));
}

NodeId causal_attention(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(48));
  return g.attention(g.slice(x, 0, 16), g.slice(x, 16, 16), g.slice(x, 32, 16), 1, true);
}

// Scores of several hundred would overflow a softmax that did not subtract their maximum.
NodeId sharp_attention(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(16), Rate::Step, 0, 10);
  return g.attention(x, x, x, 1);
}

// The VAE's head is too wide for one task's registers and shared memory.
NodeId wide_attention(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(280), Rate::Step, 0, 0.5);
  return g.attention(x, x, x, 1);
}

// Its sum is long enough to be split, and its operands are 16 bits wide where the precision allows.
NodeId deep_convolution(RandomGraph& g, Shape size) {
  const NodeId x = g.silu(g.normal("x", size.with_channels(64)));
  return g.biased(g.project(g.concat(x, x), 160, 3));
}

// A row of one block does not fill whole words. The scales are subnormal, which a GPU's own conversion may flush.
NodeId quantised_tables(RandomGraph& g, Shape size) {
  const int64_t tokens = size.height * size.width + 1;
  std::vector<float> ids(size.batch * tokens);
  for (size_t index = 0; index < ids.size(); ++index) ids[index] = static_cast<float>(index * 7 % 20);
  const NodeId table = g.quantised(DType::Q4, {1, 1, 20, 32}, 1e-4F);
  const NodeId words = g.gather(table, g.given("ids", {size.batch, 1, tokens, 1}, ids, DType::I32));
  return g.add(words, g.quantised(DType::Q8, {1, 1, tokens, 32}, 1e-4F));
}

// A filter's blocks straddle its inputs and taps, and its last panel is not full.
NodeId quantised_products(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(64));
  const NodeId both = g.linear(x, g.quantised(DType::Q8, {64, 1, 1, 64}, 0.125F));
  const NodeId gated = g.multiply(g.slice(both, 0, 32), g.gelu(g.slice(both, 32, 32)));
  return g.conv(gated, g.quantised(DType::Q4, {37, 3, 3, 32}, 0.06F));
}

// A variance taken as the mean square less the squared mean would have no right digit here.
NodeId norms_far_from_zero(RandomGraph& g, Shape size) {
  const NodeId x = g.normal("x", size.with_channels(40), Rate::Step, 3000, 1);
  const NodeId by_pixel = g.normed(x);
  return g.concat(by_pixel, g.group_normed(x, 2));
}

}  // namespace

Example Pattern::at(Shape size, unsigned seed) const {
  RandomGraph graph(seed, stored);
  const NodeId result = build(graph, size);
  return std::move(graph).example(result);
}

const std::vector<Pattern>& patterns() {
  static const std::vector<Pattern> all{
      {"activations", activations, DType::F16, 5e-7},
      {.name = "huge_activations", .build = huge_activations, .suits_halves = false},
      {"rectifiers_and_ratios", rectifiers_and_ratios, DType::F16, 5e-7},
      {"guidance", guidance},
      {"ragged_views", ragged_views},
      {"embedding", embedding},
      {"ragged_linear", ragged_linear, DType::F32},
      {"feed_forward", feed_forward},
      {"direct_convolutions", direct_convolutions, DType::BF16},
      {"lopsided_convolution", lopsided_convolution},
      {"resnet", resnet, DType::F16, kWinogradTolerance},
      {"upsampler", upsampler, DType::F32, kWinogradTolerance},
      {"self_attention", self_attention},
      {"cross_attention", cross_attention},
      {"causal_attention", causal_attention},
      {"sharp_attention", sharp_attention},
      {"wide_attention", wide_attention},
      {"deep_convolution", deep_convolution, DType::F16, kWinogradTolerance},
      {.name = "quantised_tables", .build = quantised_tables, .suits_halves = false},
      {"quantised_products", quantised_products, DType::F16, kWinogradTolerance},
      // Floats near 3000 are 2.4e-4 apart.
      {"norms_far_from_zero", norms_far_from_zero, DType::F16, 1e-3},
  };
  return all;
}

Example with_branches(Shape size, int64_t rank) {
  RandomGraph g;
  const NodeId x = g.normal("x", size.with_channels(32));
  const NodeId hidden = g.conv(x, g.quantised(DType::Q8, {32, 3, 3, 32}, 0.06F));
  const NodeId result = g.linear(hidden, g.quantised(DType::Q4, {20, 1, 1, 32}, 0.18F));
  Example example = std::move(g).example(result);
  example.graph = passes::add_branches(example.graph, [&](const std::string&) { return rank; });

  std::mt19937 random;
  for (const graph::Node& node : example.graph.nodes) {
    const WeightRecipe& recipe = node.recipe;
    if (recipe.factor == Factor::None) continue;
    std::normal_distribution<float> distribution(0, 1 / std::sqrt(static_cast<float>(recipe.columns)));
    std::vector<float> values(node.shape.elements());
    for (float& value : values) value = distribution(random);
    example.weights.add(recipe.tensors.front(), {recipe.rows, recipe.columns}, DType::F16, values);
  }
  return example;
}

const Pattern& pattern(std::string_view name) { return *std::ranges::find(patterns(), name, &Pattern::name); }

}  // namespace sfumato::test
