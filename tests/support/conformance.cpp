#include "support/conformance.h"

#include <algorithm>
#include <cmath>

#include "os/environment.h"
#include "schedule/cpu/strassen.h"
#include "schedule/cpu/winograd.h"
#include "schedule/space.h"
#include "weights/stream.h"

namespace sfumato::test {
namespace {

using schedule::Problem;
using schedule::Schedule;

/// Below, at and above the size of a tile.
constexpr std::array<Shape, 4> kSizes{{{1, 1, 1}, {2, 3, 5}, {1, 8, 8}, {2, 9, 13}}};

using Draw = std::function<int(int most)>;

Schedule random_cpu_schedule(const Problem& problem, const Draw& up_to) {
  if (problem.anchor().op == graph::Op::Attention) return schedule::Attention{up_to(3), up_to(7), up_to(7), up_to(5)};
  if (schedule::cpu::suits_winograd(problem.graph, *problem.fusion.anchor) && up_to(4) > 1) {
    return schedule::Winograd{2 * up_to(3), up_to(9), up_to(40), up_to(3), up_to(100000)};
  }
  if (schedule::cpu::suits_strassen(problem.graph, *problem.fusion.anchor) && up_to(2) > 1) {
    return schedule::Strassen{up_to(9), up_to(40), up_to(3), up_to(5)};
  }
  return schedule::Matmul{up_to(9), up_to(40), up_to(4), up_to(5)};
}

Schedule random_gpu_schedule(const Problem& problem, const Draw& up_to) {
  const std::optional<MatrixAtom> atom = problem.target.atom_for(problem.anchor().attributes.factors);
  const int units = atom ? 2 : 9;
  for (;;) {
    if (problem.anchor().op == graph::Op::Attention) {
      const int runs = up_to(2) * (atom && atom->known_layout ? 2 : 1);
      const schedule::FlashAttention flash{
          {up_to(units), atom ? 1 : 1 << up_to(3), up_to(2), runs}, 2 + up_to(4), 8 + up_to(60)};
      if (is_legal(problem, flash)) return flash;
    } else {
      const schedule::TiledMatmul tiled{
          {up_to(units), up_to(units), up_to(3), up_to(2)}, up_to(40), up_to(4), up_to(3)};
      if (is_legal(problem, tiled)) return tiled;
    }
  }
}

/// A few roundings to the narrowest type in use: 11 bits for f16, and 8 for bf16 and bytes.
double rounding_allowance(const target::Target& target, Precision precision) {
  if (precision == Precision::Single) return 0;
  if (precision == Precision::Integer) return 0x1p-5;
  return precision != Precision::Half && target.atom_for(DType::BF16) ? 0x1p-5 : 0x1p-8;
}

}  // namespace

decltype(compiler::Options::reschedule) random_schedules(const target::Target& target, unsigned seed) {
  return [target, random = std::mt19937(seed)](const graph::Graph& graph, const graph::Fusion& fusion,
                                               const Schedule& usual) mutable {
    if (std::holds_alternative<schedule::Streaming>(usual)) return usual;
    const Draw up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
    return (target.is_gpu() ? random_gpu_schedule : random_cpu_schedule)({graph, fusion, target}, up_to);
  };
}

std::string subject_name(const testing::TestParamInfo<Subject>& info) {
  std::string name = info.param.name;
  std::ranges::replace_if(name, [](char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

void Conformance::SetUp() {
  const Subject& subject = GetParam();
  if (const std::string obstacle = subject.obstacle(); !obstacle.empty()) {
    ASSERT_TRUE(subject.needs_hardware || os::environment_variable("CI") != "true") << obstacle;
    GTEST_SKIP() << obstacle;
  }
  backend_ = subject.open();
}

Conformance::Trial Conformance::trial(const Pattern& pattern, Shape size) const {
  return {
      pattern.name, pattern.at(size), {.precision = pattern.suits_halves ? GetParam().precision : Precision::Single}};
}

void Conformance::run_all(const std::vector<Trial>& trials,
                          const std::function<void(size_t, const std::vector<float>&)>& check) {
  std::vector<compiler::Compilation> compilations;
  std::vector<kernel::Kernel> kernels;
  for (const Trial& each : trials) {
    compilations.push_back(compiler::compile(each.example.graph, backend_.device->target(), each.options));
    kernels.insert(kernels.end(), compilations.back().kernels.begin(), compilations.back().kernels.end());
  }
  backend_.toolchain->build(kernels);
  for (size_t index = 0; index < trials.size(); ++index) {
    const Example& example = trials[index].example;
    SCOPED_TRACE(trials[index].name + " giving " + to_string(example.graph[example.graph.outputs[0].node].shape));
    check(index, Loaded(backend_, example, std::move(compilations[index])).run());
  }
}

void Conformance::expect_right(const std::vector<Trial>& trials) {
  run_all(trials, [&](size_t index, const std::vector<float>& actual) {
    const Trial& each = trials[index];
    EXPECT_LE(relative_error(actual, each.example.expected().at("out")),
              pattern(each.name).tolerance + rounding_allowance(backend_.device->target(), each.options.precision));
  });
}

TEST_P(Conformance, DefaultSchedules) {
  std::vector<Trial> trials;
  for (const Pattern& pattern : patterns()) {
    for (const Shape& size : kSizes) trials.push_back(trial(pattern, size));
  }
  expect_right(trials);
}

TEST_P(Conformance, RandomSchedules) {
  for (int round = 0; round < GetParam().random_rounds; ++round) {
    auto seed = static_cast<unsigned>(hash_of(GetParam().name).low) + 1000 * round;
    SCOPED_TRACE(testing::Message() << "seeds from " << seed);
    std::vector<Trial> trials;
    for (const Pattern& pattern : patterns()) {
      trials.push_back(trial(pattern, kSizes[3 - round % 3]));
      trials.back().options.reschedule = random_schedules(backend_.device->target(), ++seed);
    }
    expect_right(trials);
  }
}

TEST_P(Conformance, BranchesOfAnyRank) {
  const compiler::Options options{.precision = GetParam().precision};
  std::vector<Trial> trials{{"quantised_products", with_branches(kSizes[1], 32), options},
                            {"quantised_products", with_branches(kSizes[1], 96), options}};
  if (GetParam().random_rounds > 0) {
    trials.push_back({"quantised_products", with_branches(kSizes[1], 64), options});
    trials.back().options.reschedule = random_schedules(backend_.device->target(), hash_of(GetParam().name).low);
  }
  expect_right(trials);
}

TEST_P(Conformance, NaNIsNeverHidden) {
  std::vector<Trial> trials;
  for (const char* name :
       {"activations", "rectifiers_and_ratios", "feed_forward", "resnet", "self_attention", "norms_far_from_zero"}) {
    trials.emplace_back(trial(pattern(name), kSizes[1])).example.inputs["x"][5] =
        std::numeric_limits<float>::quiet_NaN();
  }
  run_all(trials, [&](size_t index, const std::vector<float>& actual) {
    const std::vector<float> expected = trials[index].example.expected().at("out");
    ASSERT_TRUE(std::ranges::any_of(expected, [](float value) { return std::isnan(value); }));
    for (size_t at = 0; at < expected.size(); ++at)
      ASSERT_TRUE(!std::isnan(expected[at]) || std::isnan(actual[at])) << at;
  });
}

// Streaming overwrites weights that a launch just before it reads, so it holds a device to the order of its work.
TEST_P(Conformance, SpannedTensorsAndStreamedWeights) {
  const Trial each = trial(pattern("resnet"), {1, 31, 13});
  target::Target small = backend_.device->target();
  small.max_buffer_bytes = 36 << 10;
  Loaded loaded(backend_, each.example, compiler::compile(each.example.graph, small, each.options));
  const std::vector<float> resident = loaded.run();
  EXPECT_LE(relative_error(resident, each.example.expected().at("out")),
            pattern(each.name).tolerance + rounding_allowance(small, each.options.precision));

  runtime::Executor& executor = *loaded.executor;
  const runtime::Program& program = executor.program();
  const std::vector<runtime::BufferView> none_kept(program.weights.size());
  weights::Stream stream(executor, each.example.weights, *backend_.workers, none_kept);
  for (executor.start(Rate::Model); executor.next_operation() < program.operations.size();) {
    const size_t end = stream.begin_block();
    while (!stream.advance() || !executor.advance_to(end)) continue;
  }
  std::vector<float> streamed(resident.size());
  executor.download(program.operations.back().result, std::as_writable_bytes(std::span(streamed)));
  backend_.device->wait();
  EXPECT_TRUE(streamed == resident);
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

}  // namespace sfumato::test
