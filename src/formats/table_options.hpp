#pragma once

#include <cstdint>
#include <string>

#include "formats/table_layout.hpp"

namespace levin::formats {

enum class TableForm : std::uint8_t {
  automatic,          ///< Any form of table.
  automatic_or_text,  ///< The same, but a `.txt` file or a stream without a header is one text a line.
  text_or_automatic,  ///< One text a line, unless the file's name or its header shows a table.
  plain_tabs,         ///< Tabs, with no title and no quoting, as GLUE has it.
};

enum class BadRows : std::uint8_t {
  refuse,      ///< With the advice that they can be skipped.
  skip,        ///< And count them, unless they are most of the file.
  never_skip,  ///< Refuse, for a use that needs every row.
};

/// The part of a data set that is wanted, if a folder or a JSON file has several.
enum class DataSplit : std::uint8_t { unknown, train, validation, test };

struct TableOptions {
  TableForm form = TableForm::automatic;
  bool header = true;  ///< Without one, the columns are named by their numbers, from 1.
  HeaderHints hints;
  std::string encoding = "auto";  ///< As `LineOptions` takes it.
  std::string sheet;              ///< Of a workbook. Without it, only one sheet may hold a table.
  DataSplit split = DataSplit::unknown;
  BadRows bad_rows = BadRows::refuse;
  std::string option_to_skip = "`skip_bad_rows`";

  /// Each row gets an answer. So the first does not wait for later ones, and empty ones are warned of.
  bool answers_rows = false;

  /// No name shows that the header is one, so a first row that reads like data is warned of.
  bool goes_by_number = false;

  /// Cells may be JSON lists, so a single line of those is a row and not a whole table by columns.
  bool holds_lists = false;

  /// Items that a labelling tool shows to have no label yet are left out.
  bool needs_labels = false;

  /// The columns of JSON come in the order of their names, as runs of release 0.2 had them.
  bool sorts_members = false;

  /// If above 0, the sample and the columns of JSON Lines come from a pass over the whole file, unless it is
  /// a pipe or has more rows than this.
  std::int64_t most_rows_to_sample = 0;

  std::string name;  ///< What messages call the file, if not by its path.
};

}  // namespace levin::formats
