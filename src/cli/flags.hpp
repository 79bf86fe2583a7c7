#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cli/values.hpp"

namespace levin::tasks {
struct Option;
}

namespace levin::cli {

struct Command;

/// One flag, as the parser and the help see it.
struct FlagSpec {
  enum class Kind { toggle, single, list };
  struct Alias {
    std::string name;
    bool inverted = false;
  };

  std::string name;  ///< `--batch-size`, or a bare word such as `TEXT` for a positional argument.
  std::string help;
  Kind kind = Kind::single;
  std::string placeholder;
  std::string shown_default;
  std::function<void(const std::vector<std::string>&)> store;
  std::string section;
  std::vector<Alias> aliases;
  std::vector<std::string> choices;
  std::vector<std::string> excluded;
  std::optional<double> minimum;
  std::optional<std::size_t> max_values;
  bool is_negation = false;
  bool required = false;
  bool given = false;
  std::vector<std::string> values;  ///< As they were given; or else the default, if that is a text or a path.
  std::optional<std::vector<std::string>> written;  ///< The patterns of `Flag::writes`.

  bool positional() const { return !name.starts_with('-'); }
};

/// Refines a flag that was just declared.
class Flag {
 public:
  explicit Flag(FlagSpec& spec) : spec_(&spec) {}

  Flag required() const;
  /// What the help shows for the value, such as `DIR`.
  Flag placeholder(std::string text) const;
  /// What the help gives as the default, where the flag's target does not hold that.
  Flag shown_default(std::string text) const;
  /// Another spelling, which the help does not list.
  Flag alias(std::string name) const;
  /// A toggle that means the opposite, as `--do_lower_case` does for `--cased`.
  Flag inverted_alias(std::string name) const;
  Flag choices(std::vector<std::string> names) const;
  /// Both on the command line is an error. One there overrides the other in a config file.
  Flag excludes(std::string name) const;
  Flag at_least(double minimum) const;
  Flag max_values(std::size_t count) const;
  /// A toggle that turns its target off, as `--no-header` does.
  Flag negation() const;
  /// What the library's messages call the option, if that does not end in the flag's own words.
  Flag member(const std::string& name) const;
  /// The flag names an output: a file, or a folder in which the command writes what matches `patterns`. Any
  /// other flag that takes a path names an input, and `Flags::parse` refuses an output that would replace
  /// one.
  Flag writes(std::vector<std::string> patterns = {}) const;
  /// Replaces the reading of its values. `read` throws `InputError` for bad text.
  Flag reader(FlagSpec::Kind kind, std::function<void(const std::vector<std::string>&)> read) const;

 private:
  FlagSpec* spec_;
};

/// What `Flags::parse` throws for `--help`, and when it completes a word.
struct HelpRequest {
  std::string text;
};

/// A command's flags. `--config`, `--json` and `--help` are always among them.
class Flags {
 public:
  enum class Purpose { run, complete };

  Flags(const Command& command, std::vector<std::string> arguments, Purpose purpose = Purpose::run);
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;

  /// `T` is a type that `read_value` knows, or a `std::optional` or `std::vector` of one. A `bool` is a
  /// toggle, which also takes `=true` and `=false`. What `target` holds now is the default.
  template <class T>
  Flag add(std::string name, T& target, std::string help);

  /// A flag whose values have names: `add_choice("--pooling", pooling, {{"mean", Pooling::mean}}, "...")`.
  template <class T>
  Flag add_choice(std::string name, T& target,
                  std::vector<std::pair<std::string, std::type_identity_t<T>>> named, std::string help);

  /// A flag of one value in a syntax of its own. `read` throws `InputError` for bad text.
  Flag add_custom(std::string name, std::function<void(const std::string&)> read, std::string help);

  /// Declares the library's options by their records: all of them, or those with the flags in `only`.
  void add(const std::vector<tasks::Option>& options, const std::vector<std::string>& only = {});

  /// One that is declared already.
  Flag operator[](std::string_view name);

  /// The flags that most users need. The help lists them first, in this order.
  void lead_with(std::vector<std::string> names) { leading_ = std::move(names); }

  /// The heading in the help of the flags declared from here on.
  void section(std::string title) { section_ = std::move(title); }

  /// Fills the targets from the command line, then from `--config`. A wrong call is an `InputError`.
  void parse();

  /// Whether a flag was set, on the command line or in the config file.
  bool given(std::string_view name) const;
  /// Whether the command line has this very spelling, for an alias that means more than its flag.
  bool spelled(std::string_view spelling) const;
  /// Whether it has any flag by one of KerasNLP's names.
  bool has_alias() const;
  /// The program's name, the command's, and what followed them.
  std::vector<std::string> command_line() const;
  bool json() const { return json_; }

 private:
  Flag declare(FlagSpec spec);
  void read_config();

  const Command& command_;
  std::vector<std::string> arguments_;
  Purpose purpose_;
  std::deque<FlagSpec> specs_;
  std::string section_ = "Flags";
  std::vector<std::string> leading_;
  std::filesystem::path config_;
  bool json_ = false;
};

namespace detail {

template <class T>
struct Holder {
  using Value = T;
};
template <class T>
struct Holder<std::optional<T>> : Holder<T> {};
template <class T>
struct Holder<std::vector<T>> : Holder<T> {};

std::string show_number(double number);

template <class Value>
const char* placeholder_for() {
  if (std::is_same_v<Value, bool>) return "";
  if (std::is_arithmetic_v<Value>) return std::is_integral_v<Value> ? "N" : "X";
  if (std::is_same_v<Value, Seconds>) return "TIME";
  return std::is_same_v<Value, std::string> ? "TEXT" : "PATH";
}

}  // namespace detail

template <class T>
Flag Flags::add(std::string name, T& target, std::string help) {
  using Value = typename detail::Holder<T>::Value;
  constexpr bool kIsList = std::is_same_v<T, std::vector<Value>>;
  FlagSpec spec{.name = std::move(name), .help = std::move(help)};
  spec.placeholder = detail::placeholder_for<Value>();
  if constexpr (kIsList) {
    spec.kind = FlagSpec::Kind::list;
  } else if constexpr (std::is_same_v<Value, bool>) {
    spec.kind = FlagSpec::Kind::toggle;
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (target != 0) spec.shown_default = detail::show_number(static_cast<double>(target));
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    spec.shown_default = target;
    spec.values = {spec.shown_default};
  }
  spec.store = [&target](const std::vector<std::string>& texts) {
    if constexpr (kIsList) {
      target.resize(texts.size());
      for (std::size_t i = 0; i < texts.size(); ++i) read_value(texts[i], target[i]);
    } else {
      Value value{};
      read_value(texts.back(), value);
      target = value;
    }
  };
  return declare(std::move(spec));
}

template <class T>
Flag Flags::add_choice(std::string name, T& target,
                       std::vector<std::pair<std::string, std::type_identity_t<T>>> named, std::string help) {
  FlagSpec spec{.name = std::move(name), .help = std::move(help)};
  for (const auto& [word, value] : named) {
    spec.choices.push_back(word);
    if (value == target && spec.shown_default.empty()) spec.shown_default = word;
  }
  spec.store = [&target, named = std::move(named)](const std::vector<std::string>& texts) {
    for (const auto& [word, value] : named) {
      if (word == texts.back()) target = value;
    }
  };
  return declare(std::move(spec));
}

}  // namespace levin::cli
