#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/file_search.h"
#include "api/repeat.h"

namespace sfumato::api {

/// "Name: value", on one line and not too long for a message.
std::string shown_setting(std::string_view name, std::string_view value);

/// Chooses among the files that have a name from an image's text, says which it took, and keeps a list of what is
/// missing. Each `path` is the user's, which stands, or else empty; each function returns whether there is one then.
class Namesakes {
 public:
  using Paths = std::vector<std::string>;

  /// A file of weights that the text names.
  struct Wanted {
    std::string_view setting;
    std::string_view name;
    std::string_view flag;
    /// Which, where there may be several.
    std::optional<size_t> index;
  };

  /// The original and the listener must outlive it.
  Namesakes(const Original& original, const Search& search, const Listener& listener);

  const FileSearch& files() const { return files_; }
  /// Each as "Name: value (give --flag)".
  const std::vector<std::string>& missing() const { return missing_; }

  /// Takes the namesake that has the recorded fingerprint, or else the first.
  bool choose(const Wanted& wanted, const Paths& namesakes, std::string& path);
  /// The same, among all that are found.
  bool choose(const Wanted& wanted, std::string& path) {
    return choose(wanted, files_.find_weights(wanted.name), path);
  }
  /// A file of that name counts only if `read` still gives the same pixels.
  bool choose_picture(std::string_view setting, const pipeline::Source& source, std::string_view flag,
                      std::string& path, raster::Image (*read)(const std::string&));

  /// Whether the file has the recorded fingerprint, or none was recorded.
  bool is_recorded(const Wanted& wanted, const std::string& path) const;
  /// Only the one with the model's hash, if there is a choice. Hashing takes seconds.
  Paths with_model_hash(Paths namesakes) const;

 private:
  /// Empty if the text has none.
  std::string fingerprint_for(const Wanted& wanted) const;
  bool settle(std::string_view setting, std::string_view name, std::string_view flag, const std::string& found);

  const pipeline::Provenance& names_;
  const Listener& listener_;
  FileSearch files_;
  std::vector<std::string> missing_;
};

}  // namespace sfumato::api
