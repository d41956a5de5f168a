#include "formats/pickle.h"

#include <limits>
#include <utility>

#include "formats/damage.h"

namespace sfumato::formats {
namespace {

using Id = Pickle::Id;
using Kind = Pickle::Kind;
using Value = Pickle::Value;

/// Named as in Python's pickletools. Those that only protocols 0 and 1 write are left out.
enum class Opcode : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinPersId = 'Q',
  Reduce = 'R',
  BinString = 'T',
  ShortBinString = 'U',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  NewObj = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8A,
  Long4 = 0x8B,
  ShortBinUnicode = 0x8C,
  BinUnicode8 = 0x8D,
  BinBytes8 = 0x8E,
  EmptySet = 0x8F,
  AddItems = 0x90,
  FrozenSet = 0x91,
  NewObjEx = 0x92,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

class Machine {
 public:
  Machine(ByteReader& reader, std::deque<Value>& values) : reader_(reader), values_(values) { values_.emplace_back(); }

  Id run() {
    for (; instructions_ < Pickle::kMaxInstructions; ++instructions_) {
      position_ = reader_.position();
      const auto opcode = static_cast<Opcode>(reader_.byte());
      if (opcode == Opcode::Stop) return pop();
      follow(opcode);
    }
    past_limit(reader_.file(), Pickle::kMaxInstructions, "instructions in its pickle");
  }

 private:
  static constexpr Id kOther = 0;
  static constexpr Id kUnset = std::numeric_limits<Id>::max();

  void follow(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case Proto: return reader_.skip(1);
      case Frame: return reader_.skip(8);
      case Mark: return marks_.push_back(stack_.size());
      case Pop: return static_cast<void>(pop());
      case PopMark: return static_cast<void>(pop_to_mark());

      case None: return push_other(0);
      case BinFloat: return push_other(8);
      case ShortBinBytes: return push_other(reader_.integer(1));
      case BinBytes: return push_other(reader_.integer(4));
      case BinBytes8:
      case ByteArray8: return push_other(reader_.integer(8));

      case NewFalse: return push_integer(0);
      case NewTrue: return push_integer(1);
      case BinInt1: return push_integer(static_cast<int64_t>(reader_.integer(1)));
      case BinInt2: return push_integer(static_cast<int64_t>(reader_.integer(2)));
      case BinInt: return push_signed(4);
      case Long1: return push_signed(reader_.integer(1));
      case Long4: return push_signed(reader_.integer(4));

      case ShortBinString:
      case ShortBinUnicode: return push_text(reader_.integer(1));
      case BinString:
      case BinUnicode: return push_text(reader_.integer(4));
      case BinUnicode8: return push_text(reader_.integer(8));

      case EmptyTuple:
      case EmptyList:
      case EmptySet: return push_sequence({});
      case Tuple1: return push_sequence(pop(1));
      case Tuple2: return push_sequence(pop(2));
      case Tuple3: return push_sequence(pop(3));
      case Tuple:
      case FrozenSet: return push_sequence(pop_to_mark());
      case EmptyDict: return push({.kind = Kind::Dict});
      case Append: return append(pop(1));
      case Appends:
      case AddItems: return append(pop_to_mark());
      case SetItem: return set_items(pop(2));
      case SetItems: return set_items(pop_to_mark());

      case BinPut: return remember(reader_.integer(1));
      case LongBinPut: return remember(reader_.integer(4));
      case Memoize: return remember(memo_.size());
      case BinGet: return recall(reader_.integer(1));
      case LongBinGet: return recall(reader_.integer(4));

      case Global: {
        const std::string module = line();
        return push_name(module, line());
      }
      case StackGlobal: {
        const std::vector<Id> parts = pop(2);
        return push_name(values_[parts[0]].text, values_[parts[1]].text);
      }
      case Reduce:
      case NewObj: return push_call(pop(2));
      case NewObjEx: return push_call(pop(3));
      case Build: return build(pop());
      case BinPersId: return push({.kind = Kind::Persistent, .arguments = pop()});
      case Stop: break;
    }
    invalid();
  }

  [[noreturn]] void invalid() const { damaged(reader_.file(), "its pickle makes no sense at byte {}", position_); }
  void require(bool holds) const {
    if (!holds) invalid();
  }

  /// Nothing below the last mark can be reached.
  size_t depth() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }
  Id top() const {
    require(depth() > 0);
    return stack_.back();
  }
  Id pop() { return pop(1).front(); }
  std::vector<Id> pop(size_t count) {
    require(depth() >= count);
    std::vector<Id> popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }
  std::vector<Id> pop_to_mark() {
    require(!marks_.empty());
    std::vector<Id> popped = pop(depth());
    marks_.pop_back();
    return popped;
  }

  void push(Value value) {
    text_bytes_ += value.text.size();
    if (values_.size() > Pickle::kMaxValues) past_limit(reader_.file(), Pickle::kMaxValues, "values in its pickle");
    if (text_bytes_ > Pickle::kMaxTotalTextBytes) {
      past_limit(reader_.file(), Pickle::kMaxTotalTextBytes, "bytes of text in its pickle");
    }
    stack_.push_back(static_cast<Id>(values_.size()));
    values_.push_back(std::move(value));
  }
  void push_other(uint64_t bytes) {
    reader_.skip(bytes);
    stack_.push_back(kOther);
  }
  void push_integer(int64_t integer) { push({.kind = Kind::Integer, .integer = integer}); }
  void push_signed(uint64_t bytes) {
    if (bytes > 8) return push_other(bytes);
    const uint64_t sign = bytes == 0 ? 0 : uint64_t{1} << (8 * bytes - 1);
    push_integer(static_cast<int64_t>((reader_.integer(bytes) ^ sign) - sign));
  }
  void push_text(uint64_t bytes) {
    if (bytes > Pickle::kMaxTextBytes) return push_other(bytes);
    push({.kind = Kind::Text, .text = reader_.text(bytes)});
  }
  void push_sequence(std::vector<Id> items) { push({.kind = Kind::Sequence, .items = std::move(items)}); }
  void push_call(const std::vector<Id>& parts) {
    push({.kind = Kind::Call, .callee = parts[0], .arguments = parts[1]});
  }
  void push_name(const std::string& module, const std::string& name) {
    require(module.size() <= Pickle::kMaxTextBytes && name.size() <= Pickle::kMaxTextBytes);
    push({.kind = Kind::Name, .text = module + '.' + name});
  }

  std::string line() {
    std::string text;
    for (uint8_t byte = reader_.byte(); byte != '\n'; byte = reader_.byte()) {
      require(text.size() < Pickle::kMaxTextBytes);
      text += static_cast<char>(byte);
    }
    return text;
  }

  /// What is added to an object that only acts as a list is dropped.
  void append(const std::vector<Id>& items) {
    Value& target = values_[top()];
    require(target.kind == Kind::Sequence || target.kind == Kind::Call);
    if (target.kind == Kind::Sequence) target.items.insert(target.items.end(), items.begin(), items.end());
  }
  void set_items(const std::vector<Id>& pairs) {
    Value& target = values_[top()];
    require((target.kind == Kind::Dict || target.kind == Kind::Call) && pairs.size() % 2 == 0);
    target.items.insert(target.items.end(), pairs.begin(), pairs.end());
  }
  void build(Id state) {
    Value& target = values_[top()];
    require(target.kind == Kind::Call);
    target.state = state;
  }

  void remember(uint64_t slot) {
    // Slots are handed out in order, so a far one could only be meant to exhaust memory.
    require(slot <= instructions_);
    if (slot >= memo_.size()) memo_.resize(slot + 1, kUnset);
    memo_[slot] = top();
  }
  void recall(uint64_t slot) {
    require(slot < memo_.size() && memo_[slot] != kUnset);
    stack_.push_back(memo_[slot]);
  }

  ByteReader& reader_;
  std::deque<Value>& values_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;
  std::vector<Id> memo_;
  uint64_t position_ = 0;
  size_t instructions_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace

Pickle::Pickle(ByteReader& reader) { root_ = Machine(reader, values_).run(); }

}  // namespace sfumato::formats
