#pragma once

#include <gmock/gmock.h>

#include <random>

#include "formats/table.hpp"
#include "formats/utf8.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin::formats {

using Rows = std::vector<Cells>;

class FormTest : public ::testing::Test {
 protected:
  /// The named columns of every row.
  Rows rows_of(const std::filesystem::path& path, const Cells& columns = {"text", "label"}) {
    TableReader table(path, options);
    Rows rows;
    while (const auto row = table.next()) {
      rows.emplace_back();
      for (const std::string& name : columns) rows.back().push_back(row->cells[table.column(name)]);
    }
    notes = table.warnings();
    return rows;
  }

  std::string refusal_of(const std::filesystem::path& path) {
    return testing::error_from<InputError>([&] { rows_of(path); });
  }

  testing::TempDir folder;
  TableOptions options{.hints = {.familiar = {"id", "text", "label"}}};
  std::vector<std::string> notes;
};

/// It starts and ends with a letter, and has what any of the forms must quote or escape.
inline std::string awkward_text(std::mt19937& random) {
  const Cells pieces{"\"", "\\", ",", "[", "]", "{",       "}", ":",  " ", "  ",   "\n",
                     "\t", "é",  "🎉", "<", "&", "_x000D_", "#", "- ", "=", "\x01", "a"};
  std::string text = "t";
  for (auto count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
  return text + "z";
}

}  // namespace levin::formats
