// Reads the workbooks of ECMA-376, Office Open XML.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <map>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/workbook/workbook.hpp"
#include "formats/workbook/xlsx_values.hpp"

namespace levin::formats {
namespace {

namespace fs = std::filesystem;
using Attributes = XmlHandler::Attributes;

/// `parent` is the element above.
using ElementVisitor = std::function<void(std::string_view parent, std::string_view name, const Attributes&)>;

/// For a small part, in which only attributes matter.
void for_each_element(const XmlArchive& archive, const std::string& part, ElementVisitor visit) {
  struct Handler final : XmlHandler {
    void open(std::string_view name, const Attributes& attributes) override {
      visitor(path.back(), name, attributes);
      path.emplace_back(name);
    }
    void close(std::string_view /*name*/) override { path.pop_back(); }

    ElementVisitor visitor;
    Cells path{""};
  } handler;
  handler.visitor = std::move(visit);
  archive.read(part, handler);
}

struct Relation {
  std::string kind;  ///< Such as "worksheet".
  std::string part;
};

/// By their ids. The package itself is the part "".
std::map<std::string, Relation, std::less<>> relations_of(const XmlArchive& archive, const fs::path& part) {
  std::map<std::string, Relation, std::less<>> relations;
  const std::string list = part.parent_path() / "_rels" / (part.filename().string() + ".rels");
  if (!archive.has(list)) return relations;
  for_each_element(archive, list, [&](auto /*parent*/, std::string_view name, const Attributes& attributes) {
    if (name != "Relationship") return;
    const std::string_view type = attributes["Type"];
    const fs::path target = (part.parent_path() / attributes["Target"]).lexically_normal().relative_path();
    relations[std::string(attributes["Id"])] = {std::string(type.substr(type.rfind('/') + 1)), target};
  });
  return relations;
}

/// 7 for "AB7", and 0 if it names none.
std::int64_t row_of(std::string_view reference) {
  reference.remove_prefix(std::min(reference.find_first_of("0123456789"), reference.size()));
  std::int64_t row = 0;
  std::from_chars(reference.begin(), reference.end(), row);
  return row;
}

/// Follows the elements of a string, whose text comes in runs. Its phonetic guide is no part of it.
class RichText {
 public:
  void open(std::string_view name) { mark(name, true); }
  void close(std::string_view name) { mark(name, false); }
  bool is_in_text() const { return in_text_ && !in_guide_; }

 private:
  void mark(std::string_view name, bool is_open) {
    if (name == "t") in_text_ = is_open;
    if (name == "rPh") in_guide_ = is_open;
  }

  bool in_text_ = false;
  bool in_guide_ = false;
};

/// The texts that cells refer to by number.
class SharedStrings final : public XmlHandler {
 public:
  std::optional<std::string_view> at(std::string_view index) const {
    std::size_t i = SIZE_MAX;
    std::from_chars(index.begin(), index.end(), i);
    if (i >= ends_.size() - 1) return std::nullopt;
    return std::string_view(texts_).substr(ends_[i], ends_[i + 1] - ends_[i]);
  }

  void open(std::string_view name, const Attributes& /*attributes*/) override { rich_.open(name); }

  void close(std::string_view name) override {
    rich_.close(name);
    if (name == "si") ends_.push_back(texts_.size());
  }

  void text(std::string_view text) override {
    if (rich_.is_in_text()) texts_ += text;
  }

 private:
  RichText rich_;
  std::string texts_;
  std::vector<std::size_t> ends_{0};
};

/// What all sheets of a workbook need to read their cells.
struct Settings {
  SharedStrings strings;
  std::vector<bool> shows_date;  ///< By style.
  bool counts_from_1904 = false;
  bool awaits_calculation = false;  ///< A program wrote it, and has computed no formula.
};

class XlsxSheet final : public Sheet {
 public:
  XlsxSheet(XmlWalk xml, pugi::xml_node merges, std::string name, const XmlArchive& archive,
            const Settings& settings)
      : Sheet(std::move(xml), std::move(name), archive.size()), archive_(archive), settings_(settings) {
    for (const pugi::xml_node merge : merges) {
      const std::string_view range = Attributes(merge)["ref"];  // Such as "B2:B5".
      merge_down(column_of(range), row_of(range), row_of(range.substr(range.find(':') + 1)));
    }
  }

 private:
  struct Cell {
    std::string type;
    std::int64_t style = 0;
    std::string value;
    std::optional<std::string> formula;
  };

  void open(std::string_view name, const Attributes& attributes) override {
    if (name == "c") {
      const std::string_view reference = attributes["r"];
      column_ = reference.empty() ? column_ + 1 : column_of(reference);
      cell_ = {std::string(attributes["t"]), attributes.count("s", 0)};
    } else if (name == "row") {
      number_ = attributes.count("r", number_ + 1);
      column_ = -1;
    } else if (name == "f") {
      cell_.formula.emplace();
    }
    in_value_ = name == "v";
    in_formula_ = name == "f";
    rich_.open(name);
  }

  void text(std::string_view text) override {
    if (in_value_ || rich_.is_in_text()) append(text, cell_.value);
    if (in_formula_) append(text, *cell_.formula);
  }

  void close(std::string_view name) override {
    in_value_ = in_formula_ = false;
    rich_.close(name);
    if (name == "c") end_cell();
    if (name == "row") end_row(number_);
  }

  void end_cell() {
    const auto& [type, style, value, formula] = cell_;
    const auto set_text = [&](std::string_view stored) {
      set_cell(column_, without_xlsx_escapes(stored), Value::text);
    };
    const bool lacks_value =
        type != "str" && (value.empty() || (value == "0" && settings_.awaits_calculation));
    if (formula && lacks_value) {
      if (!is_true_formula(*formula)) return set_text('=' + *formula);
      return remark(
          fmt::format("the formula in its column {} has no saved value; open the workbook in a spreadsheet "
                      "program, and save it",
                      column_ + 1));
    }
    if (value.empty()) return;
    if (type == "s") {
      const std::optional<std::string_view> text = settings_.strings.at(value);
      if (!text) archive_.refuse_damage(fmt::format("row {} refers to a text that it lacks", number_));
      return set_text(*text);
    }
    if (type == "b")
      return set_cell(column_, value == "0" || value == "false" ? "false" : "true", Value::json);
    if (type == "d") return set_text(plain_date(value));
    const std::optional<std::string> number =
        type.empty() || type == "n" ? shortest_number(value) : std::nullopt;
    if (!number) return set_text(value);
    const bool shows_date =
        style >= 0 && style < std::ssize(settings_.shows_date) && settings_.shows_date[style];
    const auto date =
        shows_date ? date_of(parse_number(value).value(), settings_.counts_from_1904) : std::nullopt;
    set_cell(column_, date.value_or(*number), date ? Value::text : Value::json);
  }

  const XmlArchive& archive_;
  const Settings& settings_;
  std::int64_t number_ = 0;
  std::int64_t column_ = -1;
  Cell cell_;
  RichText rich_;
  bool in_value_ = false;
  bool in_formula_ = false;
};

class Xlsx final : public Workbook {
 public:
  Xlsx(XmlArchive archive, const std::string& part) : archive_(std::move(archive)) {
    const auto relations = relations_of(archive_, part);
    const auto is_set = [](std::string_view flag) { return flag == "1" || flag == "true"; };
    for_each_element(
        archive_, part, [&](auto /*parent*/, std::string_view name, const Attributes& attributes) {
          if (name == "workbookPr" && is_set(attributes["date1904"])) settings_.counts_from_1904 = true;
          if (name == "calcPr") settings_.awaits_calculation = is_set(attributes["fullCalcOnLoad"]);
          const auto relation = name == "sheet" ? relations.find(attributes["id"]) : relations.end();
          if (relation == relations.end() || relation->second.kind != "worksheet") return;
          const std::string_view state = attributes["state"];
          tabs_.push_back({without_xlsx_escapes(attributes["name"]), !state.empty() && state != "visible"});
          parts_.push_back(relation->second.part);
        });
    std::map<std::string, std::string> part_by_kind;
    for (const auto& [id, relation] : relations) part_by_kind[relation.kind] = relation.part;
    if (archive_.has(part_by_kind["sharedStrings"]))
      archive_.read(part_by_kind["sharedStrings"], settings_.strings);
    if (archive_.has(part_by_kind["styles"])) read_styles(part_by_kind["styles"]);
  }

  const std::vector<Tab>& tabs() const override { return tabs_; }

  std::unique_ptr<Sheet> open(std::size_t tab, std::string name) const override {
    const std::shared_ptr<const XmlPart> part = archive_.load(parts_[tab]);
    const pugi::xml_node sheet = part->tree.document_element();
    XmlWalk rows(part, child_named(sheet, "sheetData"));
    return std::make_unique<XlsxSheet>(std::move(rows), child_named(sheet, "mergeCells"), std::move(name),
                                       archive_, settings_);
  }

 private:
  void read_styles(const std::string& part) {
    std::map<std::int64_t, bool> own_formats;
    for_each_element(archive_, part,
                     [&](std::string_view parent, std::string_view name, const Attributes& attributes) {
                       const std::int64_t id = attributes.count("numFmtId", 0);
                       if (parent == "numFmts")
                         own_formats[id] = is_date_format(id, attributes["formatCode"]);
                       if (parent == "cellXfs" && name == "xf")
                         settings_.shows_date.push_back(own_formats.contains(id) ? own_formats[id]
                                                                                 : is_date_format(id, ""));
                     });
  }

  XmlArchive archive_;
  Settings settings_;
  std::vector<Tab> tabs_;
  Cells parts_;
};

}  // namespace

std::unique_ptr<Workbook> open_xlsx(const XmlArchive& archive) {
  for (const auto& [id, relation] : relations_of(archive, "")) {
    const bool is_workbook =
        relation.kind == "officeDocument" && fs::path(relation.part).stem().native().starts_with("workbook");
    if (is_workbook && relation.part.ends_with(".bin"))
      refuse("{} is a binary workbook; save it as .xlsx or as CSV", archive.name());
    if (is_workbook) return std::make_unique<Xlsx>(archive, relation.part);
  }
  return nullptr;
}

}  // namespace levin::formats
