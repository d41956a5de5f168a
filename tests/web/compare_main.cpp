// Tells the browser's tests what a PNG file shows, and how near it is to another: compare_pictures A.png B.png

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "base/error.h"
#include "formats/json.h"
#include "image/png.h"
#include "os/file.h"
#include "support/psnr.h"
#include "support/shape_classifier.h"

int main(int argc, char** argv) try {
  using namespace sfumato;
  if (argc != 3) fail(Fault::Input, "Usage: compare_pictures A.png B.png");
  const image::Png one = image::read_png(*os::open_file(argv[1]), image::Pixels::Read);
  const image::Png other = image::read_png(*os::open_file(argv[2]), image::Pixels::Read);
  constexpr double kIdentical = 99;
  fmt::print(R"({{"shows": "{}", "decibels": {}, "parameters": [{}, {}]}})",
             test::classify_shape(one.width, one.height, one.rgb).caption(),
             std::min(test::psnr(one.rgb, other.rgb), kIdentical), formats::json_string(one.parameters.value_or("")),
             formats::json_string(other.parameters.value_or("")));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
