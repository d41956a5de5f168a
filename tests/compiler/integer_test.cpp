// What 8-bit arithmetic promises beyond the conformance suite, on each set of instructions that can run here.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "devices/cpu/cpu_device.h"
#include "support/backends.h"
#include "toolchain/cpu_toolchain.h"

namespace sfumato::test {
namespace {

constexpr int64_t kInputs = 960;
constexpr int64_t kOutputs = 40;
constexpr int64_t kPixels = 21;
const compiler::Options kInteger{.precision = Precision::Integer};

target::Target preset(const char* name) { return target::find_preset(name).value(); }

void on_each_backend(const std::function<void(const Backend&)>& check) {
  const auto run = [&](const std::string& name, const Backend& backend) {
    SCOPED_TRACE(name);
    check(backend);
  };
  run("interpreted", interpreted_backend(preset("cpu:x86-64-v3-vnni")));
  if (can_emulate_neon()) run("emulated", emulated_neon_backend("cpu:armv8-a-dotprod"));
  for (const target::Target& target : target::presets()) {
    if (target.integer_atom() && devices::cpu_supports(target)) run(target.name, native_backend(target.name));
  }
  // AVX-512 has another encoding of the instruction that processors without it use.
  target::Target halved = preset("cpu:x86-64-v4-vnni");
  halved.lanes = 8;
  SerialWorkers workers;
  if (devices::cpu_supports(halved)) run("halved", compiled_backend(devices::open_cpu_as(workers, halved)));
}

Example linear(Rate rate = Rate::Step) {
  RandomGraph graph;
  const graph::NodeId result = graph.project(graph.normal("x", {1, 1, kPixels, kInputs}, rate), kOutputs);
  return std::move(graph).example(result);
}

/// The worst of the pixels' errors, each against its own size.
double worst_pixel(const std::vector<float>& actual, const std::vector<float>& expected) {
  double worst = 0;
  for (int64_t at = 0; at < std::ssize(expected); at += kOutputs) {
    const auto pixel = [&](const std::vector<float>& all) { return std::vector(&all[at], &all[at] + kOutputs); };
    worst = std::max(worst, relative_error(pixel(actual), pixel(expected)));
  }
  return worst;
}

TEST(IntegerArithmetic, GivesEachPixelItsOwnScale) {
  Example example = linear();
  std::vector<float>& x = example.inputs["x"];
  for (size_t at = 0; at < x.size(); ++at) x[at] *= at / kInputs % 2 == 0 ? 1e12F : 1e-12F;
  on_each_backend([&](const Backend& backend) {
    const double error = worst_pixel(Loaded(backend, example, kInteger).run(), example.expected().at("out"));
    EXPECT_LE(error, 0.025);
    EXPECT_GE(error, 0.001) << "nothing was rounded";
  });
}

// Pairs of the largest products would saturate AVX2's 16-bit sums, were either factor unsigned.
TEST(IntegerArithmetic, IsExactForTheLargestBytesAndForZeros) {
  RandomGraph graph;
  std::vector<float> x(3 * kInputs, 0);
  std::fill_n(x.begin(), kInputs, 2);
  std::fill_n(x.begin() + kInputs, kInputs, -2);
  const graph::NodeId input = graph.given("x", {1, 1, 3, kInputs}, x);
  const graph::NodeId result = graph.conv(input, graph.weight("w", {kOutputs, 1, 1, kInputs}, DType::F16), 1);
  Example example = std::move(graph).example(result);
  std::vector<float> weights(kOutputs * kInputs);
  for (size_t at = 0; at < weights.size(); ++at) weights[at] = static_cast<float>(at / kInputs % 3) - 1;
  example.weights.add("w", {kOutputs, kInputs}, DType::F16, weights);
  on_each_backend([&](const Backend& backend) {
    Loaded loaded(backend, example, kInteger);
    ASSERT_TRUE(loaded.compilation.kernels.at(0).cpu_atom);
    const std::vector<float> actual = loaded.run();
    EXPECT_LE(relative_error(actual, example.expected().at("out")), 1e-6);
    EXPECT_EQ(std::vector(actual.end() - kOutputs, actual.end()), std::vector<float>(kOutputs, 0));
  });
}

TEST(IntegerArithmetic, GivesTheSameBitsAtAnyThreadCount) {
  const target::Target target = devices::integer_cpu_preset();
  if (!target.integer_atom()) GTEST_SKIP() << "this processor lacks dot products of bytes";
  const Example example = linear();
  const auto run_on = [&](int threads) {
    return Loaded(native_backend(target.name, threads), example, kInteger).run();
  };
  EXPECT_EQ(run_on(1), run_on(5));
}

TEST(IntegerArithmetic, LeavesWhatRunsOnceForARequest) {
  const auto uses_atom = [](Rate rate, const char* target) {
    return compiler::compile(linear(rate).graph, preset(target), kInteger).kernels.at(0).cpu_atom.has_value();
  };
  EXPECT_TRUE(uses_atom(Rate::Step, "cpu:x86-64-v3"));
  EXPECT_FALSE(uses_atom(Rate::Request, "cpu:x86-64-v3"));
  EXPECT_FALSE(uses_atom(Rate::Step, "cpu:x86-64-v4"));
}

TEST(IntegerArithmetic, CompilesForEveryPresetThatHasIt) {
  SerialWorkers workers;
  for (const char* name : {"cpu:x86-64-v3", "cpu:x86-64-v3-vnni", "cpu:x86-64-v4-vnni", "cpu:armv8-a-dotprod"}) {
    const compiler::Compilation compilation = compiler::compile(linear().graph, preset(name), kInteger);
    EXPECT_TRUE(compilation.kernels.at(0).cpu_atom) << name;
    EXPECT_EQ(toolchain::open_cpu_toolchain(preset(name), workers, {})->build(compilation.kernels).size(), 1) << name;
  }
}

}  // namespace
}  // namespace sfumato::test
