// JSON whose rows are not its lines, and YAML, which is read as the JSON that it stands for.

#include <fmt/core.h>

#include <deque>
#include <functional>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/cells.hpp"
#include "formats/expansion.hpp"
#include "formats/json.hpp"
#include "formats/rows/forms.hpp"
#include "formats/rows/json_shapes.hpp"
#include "formats/rows/object_rows.hpp"
#include "formats/utf8.hpp"
#include "formats/yaml.hpp"

namespace levin::formats {
namespace {

/// Cuts a stream into the items of its lists, and the values that stand outside of any. It follows only
/// brackets and quotes, so each piece must be checked.
class ValueCutter {
 public:
  struct Value {
    std::string text;
    bool is_item = false;
  };

  /// Only at the end does `next_block` give an empty one.
  explicit ValueCutter(std::function<std::string_view()> next_block) : next_block_(std::move(next_block)) {}

  std::optional<Value> next() {
    while (const std::optional<char> c = peek()) {
      if (*c == '[' && !in_list_) {
        in_list_ = true;
      } else if (*c == ']' && in_list_) {
        in_list_ = false;
      } else if (*c != ',') {
        return Value{take_value(), in_list_};
      }
      block_.remove_prefix(1);
    }
    if (in_list_) refuse("its list is not closed, so the file may be cut short");
    return std::nullopt;
  }

  /// The next character that is no white space.
  std::optional<char> peek() {
    while (fill()) {
      block_.remove_prefix(std::min(block_.find_first_not_of(" \t\r\n"), block_.size()));
      if (!block_.empty()) return block_.front();
    }
    return std::nullopt;
  }

 private:
  bool fill() {
    if (block_.empty()) block_ = next_block_();
    return !block_.empty();
  }

  std::string take_value() {
    std::string text;
    std::int64_t depth = 0;
    bool in_string = false;
    bool is_escaped = false;
    for (bool is_whole = false; !is_whole && fill();) {
      std::size_t at = 0;
      for (; !is_whole && at < block_.size(); ++at) {
        const char c = block_[at];
        if (in_string) {
          in_string = is_escaped || c != '"';
          is_escaped = !is_escaped && c == '\\';
          is_whole = !in_string && depth == 0;
        } else if (depth == 0 && (c == ',' || c == ']') && at + text.size() > 0) {
          is_whole = true;
          break;
        } else {
          in_string = c == '"';
          if (c == '[' || c == '{') ++depth;
          if (c == ']' || c == '}') is_whole = --depth <= 0;
        }
      }
      text += block_.substr(0, at);
      block_.remove_prefix(at);
      if (text.size() > kMaxJsonBytes) {
        refuse("it has a JSON value of more than the limit of {}; save its rows as a list, or as JSON Lines",
               format_bytes(kMaxJsonBytes));
      }
    }
    return text;
  }

  std::function<std::string_view()> next_block_;
  std::string_view block_;
  bool in_list_ = false;
};

class ValueRows final : public ObjectRows {
 public:
  /// `json` stands for the file's text, if there is any.
  ValueRows(TextFile file, std::optional<std::string> json, const TableOptions& options)
      : ObjectRows(options, "item"), file_(std::move(file)), json_(std::move(json)), options_(options) {
    read_first_rows(kSampleLines);
  }

  std::int64_t stored_bytes_read() const override { return file_.lines->stored_bytes_read(); }

  std::vector<std::string> warnings() const override {
    if (unlabelled_ == 0) return {};
    return {fmt::format("{}: items that nobody has labelled are left out: {}", name(), unlabelled_)};
  }

 private:
  std::optional<Object> next_object() override {
    while (pending_.empty()) {
      std::optional<ValueCutter::Value> value;
      naming_the_file([&] { value = cutter_.next(); });
      if (!value) return std::nullopt;
      add_rows(*value);
    }
    Object object = std::move(pending_.front());
    pending_.pop_front();
    return object;
  }

  // After a fault in a list, nothing tells where the next item starts. So it is the whole file's.
  void add_rows(const ValueCutter::Value& value) {
    const std::string_view text = trimmed(value.text);
    const bool is_whole_file = !value.is_item && count_ == 0 && !cutter_.peek();
    const std::string source = is_whole_file ? name() : place(count_ + 1);
    if (valid_utf8_prefix(text) < text.size()) refuse("{}: {}", source, problem_of_damage(*file_.lines));
    check_json(with_finite_numbers(text), source);
    const auto add = [&](std::string object) {
      ++count_;
      expansion_.add(object.size(), stored_bytes_read(), "it");
      if (object.empty()) {
        ++unlabelled_;
      } else {
        pending_.push_back({std::move(object), count_, {}, file_.lines->share_read()});
      }
    };
    const bool is_table = is_whole_file && holds_table(text, options_, false);
    naming_the_file([&] { (is_table ? rows_of_table : rows_of_item)(text, options_, add); });
  }

  void naming_the_file(const std::function<void()>& work) const {
    try {
      work();
    } catch (const InputError& error) {
      refuse("{}: {}", name(), error.what());
    }
  }

  std::string_view next_block() {
    if (!json_) return file_.lines->next_block();
    return std::exchange(has_given_json_, true) ? std::string_view() : *json_;
  }

  TextFile file_;
  std::optional<std::string> json_;
  bool has_given_json_ = false;
  TableOptions options_;
  ValueCutter cutter_{[this] { return next_block(); }};
  ExpansionLimit expansion_;
  std::deque<Object> pending_;
  std::int64_t count_ = 0;
  std::int64_t unlabelled_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> json_values(TextFile file, const TableOptions& options) {
  return std::make_unique<ValueRows>(std::move(file), std::nullopt, options);
}

std::unique_ptr<RowSource> yaml_values(TextFile file, const TableOptions& options) {
  std::string json = yaml_as_json(*file.lines, options.name);
  return std::make_unique<ValueRows>(std::move(file), std::move(json), options);
}

}  // namespace levin::formats
