#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace sfumato::test {

/// How near two 8-bit pictures are, in dB. Zero if their sizes differ.
inline double psnr(const std::vector<uint8_t>& a, const std::vector<uint8_t>& b) {
  if (a.size() != b.size()) return 0;
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) squares += (a[i] - b[i]) * (a[i] - b[i]);
  return 10 * std::log10(255.0 * 255 * a.size() / squares);
}

}  // namespace sfumato::test
