#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sfumato::os {

/// A shared library, found at run time so that its absence stops nothing else. It is never unloaded: drivers leave
/// threads and exit handlers behind.
class Library {
 public:
  /// The first that loads. Each is a path, or a file name for the system to look up. `problem` gets why the last that
  /// exists did not load, and stays empty if none exists.
  static std::optional<Library> open_first(const std::vector<std::string>& candidates, std::string& problem);

  /// As it was asked for.
  const std::string& name() const { return name_; }
  /// Null if the library has no such symbol.
  void* find(const char* symbol) const;
  template <typename Function>
  bool bind(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(find(symbol));
    return function != nullptr;
  }

 private:
  Library(std::string name, void* handle) : name_(std::move(name)), handle_(handle) {}

  std::string name_;
  void* handle_;
};

}  // namespace sfumato::os
