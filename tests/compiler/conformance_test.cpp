// Every template, under default and random schedules, on every back end, against the graph interpreter.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "compiler/backends.h"
#include "compiler/examples.h"
#include "devices/cpu/cpu_device.h"
#include "os/environment.h"
#include "schedule/cpu/winograd.h"

namespace sfumato::test {
namespace {

/// Below, at and above the size of a tile.
constexpr std::array<Shape, 4> kSizes{{{1, 1, 1}, {2, 3, 5}, {1, 8, 8}, {2, 9, 13}}};

compiler::Options random_schedules(unsigned seed) {
  compiler::Options options;
  options.reschedule = [random = std::mt19937(seed)](const graph::Graph& graph, const graph::Fusion& fusion,
                                                     const schedule::Schedule& usual) mutable -> schedule::Schedule {
    const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
    if (std::holds_alternative<schedule::Streaming>(usual)) return usual;
    if (std::holds_alternative<schedule::Attention>(usual)) {
      return schedule::Attention{up_to(3), up_to(7), up_to(7), up_to(5)};
    }
    if (schedule::cpu::suits_winograd(graph, *fusion.anchor) && up_to(4) > 1) {
      return schedule::Winograd{2 * up_to(3), up_to(9), up_to(40), up_to(3), up_to(100000)};
    }
    return schedule::Matmul{up_to(9), up_to(40), up_to(4), up_to(5)};
  };
  return options;
}

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string& name = GetParam();
    if (name == "neon") {
      const bool available = can_emulate_neon();
      ASSERT_TRUE(available || os::environment_variable("CI") != "true") << "CI must have qemu-user";
      if (!available) GTEST_SKIP() << "qemu-aarch64 or clang is missing";
      backend_ = emulated_neon_backend();
    } else if (name.starts_with("interpreted ")) {
      backend_ = interpreted_backend(target::find_preset(name.substr(name.find(' ') + 1)).value());
    } else {
      if (!devices::cpu_supports(target::find_preset(name).value())) GTEST_SKIP() << "this processor lacks " << name;
      backend_ = native_backend(name);
    }
  }

  void expect_right(const Pattern& pattern, Shape size, const compiler::Options& options) {
    const Example example = pattern.at(size);
    EXPECT_LE(relative_error(Loaded(backend_, example, options).run(), example.expected().at("out")), pattern.tolerance)
        << pattern.name << " at " << to_string(size);
  }

  Backend backend_;
};

TEST_P(Conformance, DefaultSchedules) {
  for (const Pattern& pattern : patterns()) {
    for (const Shape& size : kSizes) expect_right(pattern, size, {});
  }
}

TEST_P(Conformance, RandomSchedules) {
  for (unsigned round = 0; round < 3; ++round) {
    auto seed = static_cast<unsigned>(hash_of(GetParam()).low) + 1000 * round;
    for (const Pattern& pattern : patterns()) {
      SCOPED_TRACE(testing::Message() << "seed " << ++seed);
      expect_right(pattern, kSizes[1 + round], random_schedules(seed));
    }
  }
}

TEST_P(Conformance, NaNIsNeverHidden) {
  for (const char* name : {"activations", "feed_forward", "resnet", "self_attention", "norms_far_from_zero"}) {
    Example example = pattern(name).at(kSizes[1]);
    example.inputs["x"][5] = std::numeric_limits<float>::quiet_NaN();
    const std::vector<float> expected = example.expected().at("out");
    const std::vector<float> actual = Loaded(backend_, example).run();
    ASSERT_TRUE(std::ranges::any_of(expected, [](float value) { return std::isnan(value); }));
    for (size_t index = 0; index < expected.size(); ++index) {
      ASSERT_TRUE(!std::isnan(expected[index]) || std::isnan(actual[index])) << name << " at " << index;
    }
  }
}

TEST_P(Conformance, EveryHalfIsReadExactly) {
  std::vector<float> halves;
  for (int bits = 0; bits < 0x10000; ++bits) {
    if ((bits & 0x7c00) != 0x7c00) halves.push_back(half_to_float(bits));
  }
  const Shape shape{1, 1, std::ssize(halves) / 16, 16};
  RandomGraph graph;
  const graph::NodeId sum = graph.add(graph.weight("halves", shape, DType::F16), graph.given("zero", {}, {0}));
  Example example = std::move(graph).example(sum);
  example.weights.add("halves", {shape.elements()}, DType::F16, halves);
  EXPECT_TRUE(Loaded(backend_, example).run() == halves);
}

INSTANTIATE_TEST_SUITE_P(, Conformance,
                         testing::Values("interpreted cpu:x86-64-v3", "interpreted cpu:x86-64-v4", "cpu:x86-64",
                                         "cpu:x86-64-v3", "cpu:x86-64-v4", "neon"),
                         [](const testing::TestParamInfo<std::string>& backend) {
                           std::string name = backend.param;
                           std::ranges::replace_if(name, [](char c) { return std::isalnum(c) == 0; }, '_');
                           return name;
                         });

}  // namespace
}  // namespace sfumato::test
