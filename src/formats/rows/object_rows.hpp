#pragma once

#include <deque>

#include "formats/json_lines.hpp"
#include "formats/rows/row_source.hpp"

namespace levin::formats {

/// A table whose rows name their own cells. Each row arrives as the text of a JSON object.
class ObjectRows : public RowSource {
 public:
  Traits traits() const override { return {.may_add_columns = true}; }
  const Cells& columns() const final { return columns_.names(); }
  std::optional<Row> next() final;
  bool ready() final;
  void add_column(const std::string& name) final { columns_.add(name); }
  void take_new_columns() final;
  std::optional<double> share_read() const final { return share_read_; }
  std::vector<std::string> warnings() const override;
  std::vector<std::string> warnings_of_lost_columns() const final;

 protected:
  struct Object {
    std::string text;  ///< Blank for an empty line.
    std::int64_t line = 0;
    std::string problem;
    std::optional<double> share_read;  ///< With this object.
  };

  ObjectRows(const TableOptions& options, std::string unit)
      : RowSource(options.name, std::move(unit)),
        columns_(options.sorts_members),
        answers_rows_(options.answers_rows) {}

  /// Finds the columns in at most so many objects. The last step of a constructor.
  void read_first_rows(std::size_t count, bool ends_there = false);

 private:
  virtual std::optional<Object> next_object() = 0;

  /// Whether `next_object` will not wait.
  virtual bool has_arrived() { return true; }

  bool read_ahead();

  JsonColumns columns_;
  bool answers_rows_;
  std::size_t most_columns_ = 0;  // Up to this number, new members become columns.
  std::deque<Object> ahead_;
  std::optional<double> share_read_;
  std::int64_t inner_empty_rows_ = 0;
};

}  // namespace levin::formats
