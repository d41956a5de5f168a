#include "tune/records.h"

#include "base/error.h"
#include "fuzz/targets.h"
#include "schedule/parameters.h"

namespace sfumato::fuzz {
namespace {

void parse(std::string_view input) {
  tune::Records read("cpu:x86-64", std::nullopt);
  read.read(input);
  // Packages carry the winners, so these must read as they were written.
  const std::string winners = read.winners();
  tune::Records again("cpu:x86-64", std::nullopt);
  again.read(winners);
  ensure(again.winners() == winners, "the winners change by being written");
}

std::vector<std::string> seeds() {
  std::vector<std::string> lines = fixtures("tune", ".jsonl");
  for (const schedule::Schedule& kind : std::initializer_list<schedule::Schedule>{
           schedule::Winograd{}, schedule::Attention{}, schedule::TiledMatmul{}, schedule::FlashAttention{}}) {
    lines.push_back(tune::to_line({{"op", {1, 2, 3}}, "device", "cpu:x86-64", kind, tune::Outcome::Kept, 0.5, 2}));
  }
  return lines;
}

}  // namespace

const Target records{parse, seeds};

}  // namespace sfumato::fuzz
