// The interpreter is everything else's reference, so here it meets values worked out on paper.

#include <gmock/gmock.h>

#include <cmath>

#include "graph/printer.h"
#include "support/fails.h"
#include "support/random_graph.h"

namespace sfumato::graph {
namespace {

using test::Fails;
using test::RandomGraph;
using testing::ElementsAre;

auto Near(const std::vector<float>& expected) { return testing::Pointwise(testing::FloatNear(1e-5F), expected); }

std::vector<float> result_of(RandomGraph& graph, NodeId result) {
  return std::move(graph).example(result).expected().at("out");
}

TEST(Interpreter, ConvolvesInPyTorchsFilterOrder) {
  RandomGraph g;
  const NodeId x = g.given("x", {1, 2, 2, 2}, {1, 10, 2, 20, 3, 30, 4, 40});
  const NodeId conv = g.conv(x, g.weight("filter", {1, 3, 3, 2}, DType::F32));
  test::Example example = std::move(g).example(conv);
  // Channel 0 from the pixel to the right, and twice channel 1 from the pixel above.
  example.weights.add("filter", {1, 2, 3, 3}, DType::F32, {0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0});
  EXPECT_THAT(example.expected().at("out"), ElementsAre(2, 0, 24, 40));
}

TEST(Interpreter, UpsamplesToAnOddSize) {
  RandomGraph g;
  EXPECT_THAT(result_of(g, g.upsample(g.given("x", {1, 1, 3, 1}, {1, 2, 3}), 1, 5)), ElementsAre(1, 1, 2, 2, 3));
}

TEST(Interpreter, HidesLaterKeysFromACausalQuery) {
  RandomGraph g;
  const NodeId q = g.given("q", {1, 1, 2, 1}, {1, 1});
  const NodeId k = g.given("k", {1, 1, 2, 1}, {0, std::log(3.0F)});
  EXPECT_THAT(result_of(g, g.attention(q, k, g.given("v", {1, 1, 2, 1}, {4, 8}), 1, true)), Near({4, 7}));
}

TEST(Interpreter, NormalisesEachGroupOverAllPixels) {
  RandomGraph g;
  const NodeId x = g.given("x", {1, 1, 2, 2}, {1, 10, 3, 30});
  const NodeId scale = g.given("scale", {1, 1, 1, 2}, {1, 2});
  const NodeId shift = g.given("shift", {1, 1, 1, 2}, {0, 5});
  EXPECT_THAT(result_of(g, g.group_norm(x, scale, shift, 2, 0)), Near({-1, 3, 1, 7}));
}

TEST(Interpreter, KnowsItsActivations) {
  RandomGraph g;
  const NodeId x = g.given("x", {}, {1});
  EXPECT_THAT(result_of(g, g.concat(g.concat(g.silu(x), g.gelu(x)), g.quick_gelu(x))),
              Near({0.7310586F, 0.8413447F, 0.8457958F}));
}

TEST(Interpreter, RectifiesScalesAndDivides) {
  const auto of = [](NodeId (*op)(RandomGraph&, NodeId)) {
    RandomGraph g;
    return result_of(g, op(g, g.given("x", {.channels = 2}, {-2, 0.5})));
  };
  EXPECT_THAT(of([](RandomGraph& g, NodeId x) { return g.relu(x); }), Near({0, 0.5}));
  EXPECT_THAT(of([](RandomGraph& g, NodeId x) { return g.leaky_relu(x, 0.25); }), Near({-0.5, 0.5}));
  EXPECT_THAT(of([](RandomGraph& g, NodeId x) { return g.tanh(x); }), Near({-0.9640276F, 0.4621172F}));
  EXPECT_THAT(of([](RandomGraph& g, NodeId x) { return g.affine(x, 2, -1); }), Near({-5, 0}));
  EXPECT_THAT(of([](RandomGraph& g, NodeId x) { return g.divide(x, g.slice(x, 0, 1)); }), Near({1, -0.25}));
}

TEST(Interpreter, HalvesWithZerosOnlyBelowAndToTheRight) {
  RandomGraph g;
  const NodeId x = g.given("x", {1, 2, 2, 1}, {1, 2, 3, 4});
  const NodeId conv = g.halving_conv(x, g.weight("filter", {1, 3, 3, 1}, DType::F32));
  test::Example example = std::move(g).example(conv);
  example.weights.add("filter", {1, 1, 3, 3}, DType::F32, {1000, 100, 7, 10, 1, 7, 7, 7, 7});
  EXPECT_THAT(example.expected().at("out"), ElementsAre(1234));
}

TEST(Verifier, ShowsTheOpAndItsOperands) {
  RandomGraph g;
  const NodeId a = g.normal("a", {1, 2, 2, 3});
  const NodeId b = g.normal("b", {1, 2, 2, 4});
  EXPECT_THAT([&] { g.add(a, b); }, Fails(Fault::Internal, "shapes do not agree:\n  %2 = add(%0, %1)"));
  EXPECT_THAT([&] { g.upsample(a, 5, 4); }, Fails(Fault::Internal, "%0 = input : f32 1x2x2x3"));
  EXPECT_THAT([&] { g.gather(a, b); }, Fails(Fault::Internal, "wrong type"));
}

TEST(Printer, WritesALineForEachNode) {
  RandomGraph g;
  const NodeId conv = g.project(g.normal("x", {1, 5, 5, 4}, Rate::Request), 8, 3, 2);
  EXPECT_EQ(print(std::move(g).example(conv).graph),
            "graph test {\n"
            "  %0 = input : f32 1x5x5x4 @request  # x\n"
            "  %1 = weight layer0.weight : f16 8x3x3x4 @model\n"
            "  %2 = conv(%0, %1) stride=2 padding=1 : f32 1x3x3x8 @step  # layer0\n"
            "  output out = %2\n"
            "}\n");
}

}  // namespace
}  // namespace sfumato::graph
