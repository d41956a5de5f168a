#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "checkpoint/checkpoint.h"
#include "checkpoint/description.h"
#include "support/fails.h"
#include "support/seeded_files.h"

namespace sfumato::checkpoint {

class CheckpointTest : public testing::Test {
 protected:
  static constexpr const char* kPath = "dir/m.safetensors";
  static inline const std::string kUNet = "model.diffusion_model.";

  Checkpoint open_file(seeded::TensorFile file, const Overrides& overrides = {}) {
    files_.add(kPath, std::move(file));
    return open(files_, kPath, overrides);
  }

  /// `inspect` must still describe it, with the same complaint.
  Description expect_refused(const std::string& path, const std::string& message, const Overrides& overrides = {}) {
    EXPECT_THAT([&] { open(files_, path, overrides); }, test::Fails(Fault::Input, message));
    Description description = describe(files_, path, overrides);
    EXPECT_THAT(description.problem, testing::HasSubstr(message));
    return description;
  }
  Description expect_refused(seeded::TensorFile file, const std::string& message) {
    files_.add(kPath, std::move(file));
    return expect_refused(kPath, message);
  }

  test::SeededFiles files_;
};

}  // namespace sfumato::checkpoint
