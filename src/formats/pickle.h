#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "formats/byte_reader.h"

namespace sfumato::formats {

/// A Python pickle of protocol 2 to 5, as inert data. Where Python would import a name or call it, this only notes that
/// the pickle asks to, so no file can make anything run.
///
/// Values refer to one another by index. They may be shared and may form cycles, so whoever follows the references
/// must bound the work.
class Pickle {
 public:
  using Id = uint32_t;

  enum class Kind : uint8_t {
    Other,       ///< None, floats, bytes, and integers or text that are too long to be of use.
    Integer,     ///< `integer`. Truth values too.
    Text,        ///< `text`.
    Sequence,    ///< A tuple, list or set of `items`.
    Dict,        ///< `items` holds keys and values in turn.
    Name,        ///< `text` is "module.name".
    Call,        ///< What `callee` would return for `arguments`, then given `state`, and `items` as a Dict is.
    Persistent,  ///< Something kept outside the pickle, which `arguments` identifies.
  };

  struct Value {
    Kind kind = Kind::Other;
    /// Index 0 is always an Other, which stands for anything that is absent.
    Id callee = 0;
    Id arguments = 0;
    Id state = 0;
    int64_t integer = 0;
    std::string text;
    std::vector<Id> items;
  };

  static constexpr size_t kMaxInstructions = 4'000'000;
  static constexpr size_t kMaxValues = 1'000'000;
  static constexpr size_t kMaxTextBytes = 1024;
  static constexpr size_t kMaxTotalTextBytes = 64 << 20;

  /// Leaves `reader` just past the pickle.
  explicit Pickle(ByteReader& reader);

  const Value& root() const { return values_[root_]; }
  const Value& operator[](Id id) const { return values_[id]; }
  /// An element of a Sequence, or an Other if there is no such thing.
  const Value& item(const Value& sequence, size_t index) const {
    return values_[sequence.kind == Kind::Sequence && index < sequence.items.size() ? sequence.items[index] : 0];
  }
  const std::deque<Value>& values() const { return values_; }

 private:
  std::deque<Value> values_;
  Id root_ = 0;
};

}  // namespace sfumato::formats
