#pragma once

#include <functional>
#include <string>

namespace sfumato::api {

/// Runs a slow check, unless the cache folder says that it has passed before. `subject` holds everything that its
/// outcome depends on. A failure is not remembered, so a cure needs no other step.
void check_once(const std::string& subject, const std::function<void()>& check);
/// The same for a check that answers, where the other would fail.
bool holds_once(const std::string& subject, const std::function<bool()>& check);

}  // namespace sfumato::api
