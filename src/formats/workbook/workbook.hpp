#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/expansion.hpp"
#include "formats/rows/row_source.hpp"
#include "formats/workbook/xml_archive.hpp"

namespace levin::formats {

/// The limits of Excel and of LibreOffice.
inline constexpr std::int64_t kMaxSheetRows = 1'048'576;
inline constexpr std::int64_t kMaxSheetColumns = 16'384;

/// The rows of one sheet that hold something, each as far as its last value, with the sheet's own numbers. A
/// format's reader derives from it, and turns the XML into calls of `set_cell` and `end_row`.
class Sheet : public XmlHandler {
 public:
  /// `xml` is at the element that has the rows. `name` is for messages.
  Sheet(XmlWalk xml, std::string name, std::int64_t stored_bytes)
      : name_(std::move(name)), stored_bytes_(stored_bytes), xml_(std::move(xml)) {}

  /// A cell that is merged downwards gives its value to each of its rows that has a value of its own.
  std::optional<Row> next();

  /// For each column, the last row of a cell that is merged downwards from row `number` or above, or else 0.
  /// That row must have been read.
  std::vector<std::int64_t> ends_of_merges(std::int64_t number) const;

  double share_read() const { return xml_.share_read(); }

 protected:
  /// A number or a boolean is its own JSON. A text that is blank leaves the cell empty.
  enum class Value : bool { text, json };
  void set_cell(std::int64_t column, std::string cell, Value kind);

  /// For a cell's text, which comes in pieces.
  void append(std::string_view piece, std::string& text) const;

  /// The row stands `count` times, from `number` on.
  void end_row(std::int64_t number, std::int64_t count = 1);

  /// It must be called before row `first` ends.
  void merge_down(std::int64_t column, std::int64_t first, std::int64_t last);

  void remark(std::string text) { row_.remark = std::move(text); }

 private:
  struct Cell {
    std::int64_t column;
    std::string text;
    Value kind;
  };

  // Only the cells that are filled.
  struct SparseRow {
    std::vector<Cell> cells;
    std::string remark;
    std::int64_t number = 0;
    std::int64_t count = 0;
    bool is_repeat = false;
  };

  struct Merge {
    std::int64_t column;
    std::int64_t last;
  };

  struct MergedValue {
    std::string text;
    std::string json;
    std::int64_t last = 0;
  };

  void fill_merged_cells(Row& row);

  std::string name_;
  std::int64_t stored_bytes_;
  XmlWalk xml_;
  SparseRow row_;
  std::deque<SparseRow> rows_;
  std::int64_t last_number_ = 0;
  std::multimap<std::int64_t, Merge> merges_;         // By their first rows.
  std::map<std::size_t, MergedValue> merged_values_;  // By their columns.
  ExpansionLimit expansion_;
};

class Workbook {
 public:
  struct Tab {
    std::string name;
    bool is_hidden = false;
  };

  virtual ~Workbook() = default;
  virtual const std::vector<Tab>& tabs() const = 0;

  /// The workbook must outlive it. `name` is for messages.
  virtual std::unique_ptr<Sheet> open(std::size_t tab, std::string name) const = 0;
};

/// Office Open XML, as Excel saves it; and OpenDocument, as LibreOffice does. Null for another archive.
std::unique_ptr<Workbook> open_xlsx(const XmlArchive& archive);
std::unique_ptr<Workbook> open_ods(const XmlArchive& archive);

/// A stored number with the fewest digits that read back the same: "4.1" for 4.0999999999999996. Nothing if
/// it is none.
std::optional<std::string> shortest_number(std::string_view stored);

/// "2024-01-31T00:00:00" as "2024-01-31", and else with a space for the "T".
std::string plain_date(std::string iso);

}  // namespace levin::formats
