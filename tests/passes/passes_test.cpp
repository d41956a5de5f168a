// Each pass must do its work, and leave what the interpreter computes unchanged.

#include <gmock/gmock.h>

#include "graph/verifier.h"
#include "passes/choose_layouts.h"
#include "passes/defer_repeats.h"
#include "passes/fuse.h"
#include "passes/hoist.h"
#include "passes/merge_projections.h"
#include "passes/narrow.h"
#include "passes/split_group_norms.h"
#include "support/random_graph.h"

namespace sfumato::passes {
namespace {

using namespace graph;
using test::Example;
using test::RandomGraph;
using testing::ElementsAre;

target::Target avx2() { return target::find_preset("cpu:x86-64-v3").value(); }

/// A guided transformer block in miniature: norm, self-attention, cross-attention and GEGLU.
Example block() {
  RandomGraph g;
  const NodeId context = g.normal("context", {4, 1, 5, 8}, Rate::Request);
  NodeId x = g.repeat(g.normal("x", {2, 3, 3, 16}), 2);
  const auto attend = [&](NodeId queries, NodeId source) {
    const NodeId q = g.project(queries, 16);
    const NodeId k = g.project(source, 16);
    return g.attention(q, k, g.project(source, 16), 2);
  };
  x = g.biased(g.project(g.silu(g.group_normed(x, 4)), 16, 3));
  x = g.add(x, attend(x, x));
  x = g.add(x, attend(x, context));
  const NodeId both = g.biased(g.project(x, 64));
  const NodeId gated = g.multiply(g.slice(both, 0, 32), g.gelu(g.slice(both, 32, 32)));
  return std::move(g).example(gated);
}

Graph expect_same_meaning(const Example& example, Graph after) {
  verify(after);
  EXPECT_LE(
      test::relative_error(interpret(after, example.weights, example.inputs).at("out"), example.expected().at("out")),
      2e-6);
  return after;
}

template <typename Field>
auto of_each(const Graph& graph, Op op, Field field) {
  std::vector<decltype(field(Node{}))> found;
  for (const Node& node : graph.nodes) {
    if (node.op == op) found.push_back(field(node));
  }
  return found;
}

int64_t batch(const Node& node) { return node.shape.batch; }
int64_t channels(const Node& node) { return node.shape.channels; }

std::vector<std::string> fused_ops(const Graph& graph, const target::Target& target) {
  const Graph ready = hoist(choose_layouts(graph, target, {}));
  std::vector<std::string> all;
  for (const Fusion& fusion : fuse(ready, target)) {
    std::string& ops = all.emplace_back();
    for (const NodeId id : members_of(ready, fusion)) ops.append(ops.empty() ? "" : " ").append(name_of(ready[id].op));
  }
  return all;
}

TEST(DeferRepeats, SharesEverythingBeforeThePromptComesIn) {
  const Example example = block();
  const Graph after = expect_same_meaning(example, defer_repeats(example.graph));
  EXPECT_THAT(of_each(after, Op::Conv, batch), ElementsAre(2));
  EXPECT_THAT(of_each(after, Op::Attention, batch), ElementsAre(2, 4));
}

TEST(DeferRepeats, StopsAtRepeatsOfDifferentPeriods) {
  RandomGraph g;
  const NodeId twice = g.repeat(g.normal("a", {3, 1, 1, 2}), 2);
  const NodeId sum = g.add(twice, g.repeat(g.normal("b", {2, 1, 1, 2}), 3));
  const Example example = std::move(g).example(sum);
  EXPECT_THAT(of_each(expect_same_meaning(example, defer_repeats(example.graph)), Op::Add, batch), ElementsAre(6));
}

TEST(MergeProjections, StacksLinearsThatShareAnInput) {
  const Example example = block();
  EXPECT_THAT(of_each(expect_same_meaning(example, merge_projections(example.graph, avx2())), Op::Linear, channels),
              ElementsAre(48, 16, 32, 64));
}

TEST(MergeProjections, StacksWeightsOfMixedTypesOnlyIfTheyWillBeHeldInOne) {
  Example example = block();
  const auto queries = std::ranges::find(example.graph.nodes, Op::Linear, &Node::op);
  Node& matrix = example.graph.nodes[queries->operands[1]];
  matrix.dtype = matrix.recipe.dtype = DType::BF16;
  EXPECT_THAT(of_each(merge_projections(example.graph, avx2()), Op::Linear, channels), ElementsAre(16, 32, 16, 32, 64));
  EXPECT_THAT(of_each(merge_projections(example.graph, avx2(), DType::F16), Op::Linear, channels),
              ElementsAre(48, 16, 32, 64));
}

TEST(MergeProjections, StaysWithinTheLargestBuffer) {
  const Example example = block();
  target::Target small = avx2();
  small.max_buffer_bytes = sizeof(float) * 32 * 16;
  EXPECT_THAT(of_each(expect_same_meaning(example, merge_projections(example.graph, small)), Op::Linear, channels),
              ElementsAre(32, 16, 16, 32, 64));
}

TEST(SplitGroupNorms, LeavesNone) {
  const Example example = block();
  const Graph after = expect_same_meaning(example, split_group_norms(example.graph));
  EXPECT_THAT(of_each(after, Op::GroupNorm, channels), testing::IsEmpty());
  EXPECT_THAT(of_each(after, Op::GroupAffine, channels), ElementsAre(32));
}

TEST(Hoist, LiftsThePromptsKeysAndValues) {
  const Example example = block();
  const Graph after = expect_same_meaning(example, hoist(example.graph));
  using enum Rate;
  EXPECT_THAT(of_each(after, Op::Linear, [](const Node& node) { return node.rate; }),
              ElementsAre(Request, Request, Step, Step, Step, Step, Step));
}

TEST(ChooseLayouts, PacksFiltersAndWidensVectors) {
  RandomGraph g;
  const NodeId result = g.project(g.biased(g.project(g.normal("x", {1, 2, 2, 4}), 40, 3)), 3);
  const Example example = std::move(g).example(result);
  const auto layout = [](const Node& node) { return std::pair(node.dtype, node.recipe.panel); };
  using enum DType;
  using testing::Pair;
  EXPECT_THAT(of_each(expect_same_meaning(example, choose_layouts(example.graph, avx2(), {})), Op::Weight, layout),
              ElementsAre(Pair(F16, 16), Pair(F32, 0), Pair(F16, 8)));
  EXPECT_THAT(of_each(choose_layouts(example.graph, avx2(), BF16), Op::Weight, layout),
              ElementsAre(Pair(BF16, 16), Pair(F32, 0), Pair(BF16, 8)));
}

TEST(Narrow, KeepsWhatNoNormBoundsOutOfHalves) {
  RandomGraph g;
  const NodeId stream = g.project(g.silu(g.group_normed(g.normal("x", {1, 2, 2, 8}), 2)), 8, 3);
  const NodeId result = g.project(g.project(g.upsample(stream, 4, 4), 8, 3), 8, 3);
  const Example example = std::move(g).example(result);
  const auto types = [&](const char* preset, Precision precision) {
    return of_each(narrow(example.graph, target::find_preset(preset).value(), precision), Op::Conv,
                   [](const Node& node) { return std::pair(node.attributes.factors, node.dtype); });
  };
  using enum DType;
  using testing::Pair;
  EXPECT_THAT(types("metal", Precision::Half), ElementsAre(Pair(F16, F16), Pair(F16, F16), Pair(F16, F32)));
  EXPECT_THAT(types("metal", Precision::HalfAfterNorms), ElementsAre(Pair(F16, F32), Pair(F32, F32), Pair(F32, F32)));
  EXPECT_THAT(types("cuda:sm_86", Precision::HalfAfterNorms),
              ElementsAre(Pair(F16, BF16), Pair(BF16, BF16), Pair(BF16, F32)));
  EXPECT_THAT(types("webgpu", Precision::Half), testing::Each(Pair(F32, F32)));
}

TEST(Fuse, LeavesNoElementwiseWorkOfABlockOnItsOwn) {
  EXPECT_THAT(fused_ops(split_group_norms(merge_projections(block().graph, avx2())), avx2()),
              ElementsAre("linear", "repeat row_moments", "group_affine",
                          "repeat slice slice multiply add silu conv add", "linear", "slice slice slice attention add",
                          "linear", "slice slice attention add", "linear add slice slice gelu multiply"));
}

TEST(Fuse, StoresWhatIsReadTwiceOrBroadcast) {
  RandomGraph g;
  const NodeId twice = g.silu(g.normal("x", {1, 2, 2, 4}));
  const NodeId small = g.gelu(g.normal("time", {1, 1, 1, 4}));
  const NodeId result = g.add(g.multiply(twice, small), twice);
  EXPECT_THAT(fused_ops(std::move(g).example(result).graph, avx2()), ElementsAre("silu", "gelu", "multiply add"));
}

}  // namespace
}  // namespace sfumato::passes
