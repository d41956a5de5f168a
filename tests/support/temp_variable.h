#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "os/environment.h"

namespace sfumato::test {

/// Sets an environment variable, and on destruction puts back what it was.
class TempVariable {
 public:
  TempVariable(const std::string& name, const std::string& value)
      : name_(name), earlier_(os::environment_variable(name)) {
    setenv(name_.c_str(), value.c_str(), 1);
  }
  ~TempVariable() { earlier_ ? setenv(name_.c_str(), earlier_->c_str(), 1) : unsetenv(name_.c_str()); }
  TempVariable(const TempVariable&) = delete;
  TempVariable& operator=(const TempVariable&) = delete;

 private:
  std::string name_;
  std::optional<std::string> earlier_;
};

}  // namespace sfumato::test
