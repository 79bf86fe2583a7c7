// Reads the spreadsheets of OpenDocument, which has all sheets in one part.

#include <algorithm>
#include <set>

#include "formats/workbook/workbook.hpp"

namespace levin::formats {
namespace {

constexpr const char* kContent = "content.xml";

class TabList final : public XmlHandler {
 public:
  std::vector<Workbook::Tab> tabs;

 private:
  void open(std::string_view name, const Attributes& attributes) override {
    if (name == "spreadsheet") is_spreadsheet_ = true;
    if (name == "style") style_ = attributes["name"];
    if (name == "table-properties" && attributes["display"] == "false") hidden_styles_.insert(style_);
    if (name == "table" && is_spreadsheet_)
      tabs.push_back({std::string(attributes["name"]), hidden_styles_.contains(attributes["style-name"])});
  }

  bool is_spreadsheet_ = false;
  std::string style_;
  std::set<std::string, std::less<>> hidden_styles_;
};

class OdsSheet final : public Sheet {
 public:
  OdsSheet(const XmlArchive& archive, std::size_t tab, std::string name)
      : Sheet(archive, kContent, std::move(name)), tabs_to_pass_(tab) {}

 private:
  static bool is_cell(std::string_view name) { return name == "table-cell" || name == "covered-table-cell"; }

  void open(std::string_view name, const Attributes& attributes) override {
    if (name == "table") is_own_tab_ = tabs_to_pass_-- == 0;
    if (!is_own_tab_) return;
    // A comment, or a drawing, has paragraphs of its own.
    if (aside_depth_ > 0 || name == "annotation" || name == "frame" || name == "custom-shape") {
      ++aside_depth_;
    } else if (name == "table-row") {
      rows_ = attributes.count("number-rows-repeated", 1);
      column_ = 0;
    } else if (is_cell(name)) {
      start_cell(attributes);
    } else if (name == "p") {
      if (std::exchange(has_paragraph_, true)) append("\n", text_);
      in_paragraph_ = true;
    } else if (name == "s") {
      append(std::string(std::clamp<std::int64_t>(attributes.count("c", 1), 1, kMaxSheetColumns), ' '),
             text_);
    } else if (name == "tab" || name == "line-break") {
      append(name == "tab" ? "\t" : "\n", text_);
    }
  }

  void start_cell(const Attributes& attributes) {
    columns_ = attributes.count("number-columns-repeated", 1);
    const std::string_view type = attributes["value-type"];
    value_.reset();
    kind_ = Value::json;
    if (type == "float" || type == "percentage" || type == "currency")
      value_ = shortest_number(attributes["value"]);
    if (type == "boolean") value_ = attributes["boolean-value"] == "true" ? "true" : "false";
    if (!value_) kind_ = Value::text;
    if (type == "date") value_ = plain_date(std::string(attributes["date-value"]));
    text_.clear();
    has_paragraph_ = false;
  }

  void text(std::string_view text) override {
    if (in_paragraph_ && aside_depth_ == 0) append(text, text_);
  }

  void close(std::string_view name) override {
    if (!is_own_tab_) return;
    if (aside_depth_ > 0) {
      --aside_depth_;
    } else if (name == "p") {
      in_paragraph_ = false;
    } else if (is_cell(name)) {
      const std::string& cell = value_ ? *value_ : text_;
      for (std::int64_t i = 0; i < columns_ && !cell.empty(); ++i) set_cell(column_ + i, cell, kind_);
      column_ += columns_;
    } else if (name == "table-row") {
      end_row(number_, rows_);
      number_ += rows_;
    } else if (name == "table") {
      is_own_tab_ = false;
      end_sheet();
    }
  }

  std::size_t tabs_to_pass_;
  bool is_own_tab_ = false;
  int aside_depth_ = 0;

  std::int64_t number_ = 1;
  std::int64_t rows_ = 1;  // How often the row stands, and the cell.
  std::int64_t columns_ = 1;
  std::int64_t column_ = 0;

  std::optional<std::string> value_;  // It overrules the text that the cell shows.
  Value kind_ = Value::text;
  std::string text_;
  bool has_paragraph_ = false;
  bool in_paragraph_ = false;
};

class Ods final : public Workbook {
 public:
  Ods(XmlArchive archive, std::vector<Tab> tabs) : archive_(std::move(archive)), tabs_(std::move(tabs)) {}

  const std::vector<Tab>& tabs() const override { return tabs_; }

  std::unique_ptr<Sheet> open(std::size_t tab, std::string name) const override {
    return std::make_unique<OdsSheet>(archive_, tab, std::move(name));
  }

 private:
  XmlArchive archive_;
  std::vector<Tab> tabs_;
};

}  // namespace

std::unique_ptr<Workbook> open_ods(const XmlArchive& archive) {
  if (!archive.has(kContent)) return nullptr;
  TabList list;
  archive.read(kContent, list);
  return list.tabs.empty() ? nullptr : std::make_unique<Ods>(archive, std::move(list.tabs));
}

}  // namespace levin::formats
