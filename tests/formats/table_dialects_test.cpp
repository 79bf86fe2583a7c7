// Random tables, written as each kind of program writes them, are read back whole.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "formats/table.hpp"
#include "support/draws.hpp"
#include "support/paths.hpp"

namespace levin::formats {
namespace {

using Table = std::vector<Cells>;  // With its header.

Table random_table(testing::Draws& draws) {
  Table table{{"label", "text"}};
  for (int column = draws.below(4); column > 0; --column) table[0].push_back(fmt::format("x{}", 9 - column));
  // Some are longer than the sample from which the layout is found.
  for (int rows = 1 + draws.below(draws.below(10) == 0 ? 1500 : 12); rows > 0; --rows) {
    Cells row{draws.text(), draws.text()};
    while (row.size() < table[0].size())
      row.push_back(
          draws.below(3) == 0 ? "" : fmt::format("{}0000{}", 1 + draws.below(99), draws.below(1U << 30U)));
    table.push_back(row);
  }
  return table;
}

struct Dialect {
  char delimiter;
  std::string extension;
  bool quotes_all;         // As R does.
  bool has_index;          // As pandas does.
  bool ends_in_delimiter;  // As a spreadsheet with a cleared column does.
  std::string line_end;
  std::string start;

  std::string write(const Table& table) const {
    std::string text = start;
    for (std::size_t row = 0; row < table.size(); ++row) {
      if (has_index) text += (row == 0 ? "" : std::to_string(row)) + delimiter;
      for (const std::string& cell : table[row]) text += field(cell) + delimiter;
      if (!ends_in_delimiter) text.pop_back();
      text += line_end;
    }
    return text;
  }

  std::string field(const std::string& cell) const {
    if (!quotes_all && cell.find_first_of(std::string("\"\n") + delimiter) == std::string::npos) return cell;
    std::string quoted = "\"";
    for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
  }
};

// Cells of digits are written as numbers, and empty ones as any of the three ways to have no value.
std::string json_lines(const Table& table, testing::Draws& draws) {
  const bool escapes = draws.below(2) == 0;
  const char* gap = draws.below(2) == 0 ? "" : " ";
  std::string text;
  for (std::size_t row = 1; row < table.size(); ++row) {
    Cells members;
    for (std::size_t column = 0; column < table[0].size(); ++column) {
      std::string value = table[row][column];
      if (column < 2) value = nlohmann::json(value).dump(-1, ' ', escapes);
      if (value.empty() && row > 1 && draws.below(3) == 0) continue;
      if (value.empty()) value = draws.below(2) == 0 ? "null" : "NaN";
      members.insert(members.begin() + draws.below(members.size() + 1),
                     fmt::format("{0}\"{1}\":{0}{2}", gap, table[0][column], value));
    }
    text += fmt::format("{{{}}}\n", fmt::join(members, ","));
  }
  return text;
}

class TableDialects : public ::testing::TestWithParam<int> {
 protected:
  Table read(const std::string& name, const std::string& contents) const {
    TableReader reader(folder.write(name, contents), {.hints = {.familiar = {"text", "label"}}});
    Table rows{table[0]};
    while (const auto row = reader.next()) {
      rows.emplace_back();
      for (const std::string& column : table[0]) rows.back().push_back(row->cells[reader.column(column)]);
    }
    return rows;
  }

  testing::TempDir folder;
  testing::Draws draws{GetParam()};
  Table table = random_table(draws);
};

TEST_P(TableDialects, AreReadBackWhole) {
  for (int round = 0; round < 25; ++round, table = random_table(draws)) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      const auto maybe = [&] { return draws.below(2) == 0; };
      const Dialect dialect{delimiter,
                            delimiter == '\t' && maybe() ? ".tsv" : ".csv",
                            maybe(),
                            maybe(),
                            maybe(),
                            maybe() ? "\n" : "\r\n",
                            maybe() ? "" : "\xef\xbb\xbf"};
      const std::string text = dialect.write(table);
      ASSERT_TRUE(read("t" + dialect.extension, text) == table) << text.substr(0, 2000);
    }
    const std::string text = json_lines(table, draws);
    ASSERT_TRUE(read("t.jsonl", text) == table) << text.substr(0, 2000);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, TableDialects, ::testing::Range(0, 8));

}  // namespace
}  // namespace levin::formats
