#include "compare/gallery.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/byte_count.h"
#include "compare/sheet.h"
#include "raster/similarity.h"

namespace sfumato::compare {
namespace {

/// At 40 dB, nothing would show without it.
constexpr int kGain = 8;

Label heading_of(size_t index, const Side& side) {
  const Measures& measures = side.measures;
  std::string details = fmt::format("{:.3f} s a step, {}", measures.step, format_bytes(measures.peak_memory_bytes));
  if (measures.gpu_memory_bytes)
    details += fmt::format(", and {} on the GPU", format_bytes(*measures.gpu_memory_bytes));
  return {fmt::format("{}: {}", kSideNames[index], side.label), details};
}

Label label_of(const Pair& pair) {
  std::string details = fmt::format("Seed {}, ", pair.seed);
  if (std::isinf(*pair.psnr)) {
    details += "identical";
  } else {
    details += fmt::format("PSNR {:.1f} dB", *pair.psnr);
    if (pair.ssim) details += fmt::format(", SSIM {:.4f}", *pair.ssim);
  }
  if (const auto& [a, b] = pair.clip_scores; a) details += fmt::format(", CLIP score {:.2f} and {:.2f}", *a, *b);
  return {pair.prompt, details};
}

}  // namespace

void Gallery::offer(size_t pair, double psnr, const raster::Image& a, const raster::Image& b) {
  if (kept_.size() == kMaxSheetRows) {
    const auto closest = std::ranges::max_element(kept_, {}, &Kept::psnr);
    if (closest->psnr <= psnr) return;
    kept_.erase(closest);
  }
  kept_.push_back({pair, psnr, {for_sheet(a), for_sheet(b), for_sheet(raster::difference(a, b, kGain))}});
}

raster::Image Gallery::draw(const Compared& compared) const {
  std::vector<SheetRow> rows;
  rows.reserve(kept_.size());
  for (const Kept& kept : kept_) rows.push_back({label_of(compared.pairs[kept.pair]), kept.pictures});
  const Label difference{fmt::format("Difference, times {}", kGain),
                         compared.psnr ? fmt::format("Mean PSNR {:.1f} dB", compared.psnr->mean) : "None"};
  const size_t all = compared.pairs.size();
  return draw_sheet({heading_of(0, compared.sides[0]), heading_of(1, compared.sides[1]), difference}, rows,
                    rows.size() < all ? fmt::format("Of {} pairs, the {} that differ most.", all, rows.size()) : "");
}

}  // namespace sfumato::compare
