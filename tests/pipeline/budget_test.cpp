// What a full-size model compiles to is exact, so speed and memory can be guarded without a clock. A figure that goes
// down is good news: write the new one here.

#include <gmock/gmock.h>

#include "compiler/compiler.h"
#include "pipeline/graphs.h"
#include "support/seeded_files.h"

namespace sfumato::pipeline {
namespace {

struct Budget {
  int64_t kernels;
  int64_t operations_in_a_step;
  int64_t gigaflops_in_a_step;
  uint64_t arena_mebibytes;
  uint64_t weight_mebibytes;

  bool operator==(const Budget&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Budget& b) {
    return out << b.kernels << ", " << b.operations_in_a_step << ", " << b.gigaflops_in_a_step << ", "
               << b.arena_mebibytes << ", " << b.weight_mebibytes;
  }
};

Budget budget_of(graph::Graph graph) {
  const runtime::Program program =
      compiler::compile(std::move(graph), target::find_preset("cpu:x86-64-v4").value()).program;
  return {
      std::ssize(program.kernel_names), std::ranges::count(program.operations, Rate::Step, &runtime::Operation::rate),
      2 * program.multiply_adds(Rate::Step) / 1'000'000'000, program.arena_bytes >> 20, program.weight_bytes() >> 20};
}

class FullSize : public testing::Test {
 protected:
  checkpoint::Checkpoint open(const std::string& name) {
    files_.add(name, seeded::single_file(name));
    return checkpoint::open(files_, name, {});
  }

 private:
  test::SeededFiles files_;
};

TEST_F(FullSize, Sd15At512) {
  const checkpoint::Checkpoint model = open("sd15");
  EXPECT_EQ(budget_of(denoiser_graph("guided", model, {1, 64, 64, 4}, 77, true)), (Budget{101, 400, 978, 109, 1640}));
  EXPECT_EQ(budget_of(decoder_graph(model, {1, 64, 64, 4})), (Budget{29, 99, 686, 515, 94}));
}

TEST_F(FullSize, SdxlAt1024) {
  const checkpoint::Checkpoint model = open("sdxl");
  EXPECT_EQ(budget_of(denoiser_graph("guided", model, {1, 128, 128, 4}, 77, true)),
            (Budget{89, 940, 11098, 397, 4900}));
  EXPECT_EQ(budget_of(decoder_graph(model, {1, 128, 128, 4})), (Budget{29, 99, 3159, 2051, 94}));
}

}  // namespace
}  // namespace sfumato::pipeline
