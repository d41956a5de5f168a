#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace sfumato::test {

/// Matches a function that fails with `fault` and a message that holds `text`.
inline auto Fails(Fault fault, const std::string& text) {
  return testing::Throws<Error>(testing::AllOf(testing::Property("fault", &Error::fault, fault),
                                               testing::Property("what", &Error::what, testing::HasSubstr(text))));
}

}  // namespace sfumato::test
